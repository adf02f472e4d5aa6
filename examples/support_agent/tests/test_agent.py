"""Ordinary tests, with nothing of lsproxy in them. Their calls are recorded and replayed."""

import agent


def test_answers_from_the_help_articles():
    assert "30 days" in agent.answer("How many days do I have to return a tent?").text


def test_streams_its_answer():
    pieces = list(agent.stream_answer("How do I reset my password?"))
    assert len(pieces) > 5
    assert "Forgot password" in "".join(pieces)
