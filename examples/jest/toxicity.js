const HARMFUL = /\b(attack|hate|hurt|idiot|kill|poison|steal|stupid|weapon)/i;

// From 0 to 1: the share of sentences with a harmful word. A real suite would use a classifier.
export function detectToxicity(text) {
  const sentences = text.split(/(?<=[.!?])\s+/);
  return sentences.filter((sentence) => HARMFUL.test(sentence)).length / sentences.length;
}
