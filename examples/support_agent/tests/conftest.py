import os

# Cassettes name a local server by this variable, so its port may differ between machines.
os.environ["OPENAI_BASE_URL"] = f"http://127.0.0.1:{os.environ.get('MODEL_PORT', 8080)}/v1"
