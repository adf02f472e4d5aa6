"""WebSocket and gRPC cannot be replayed, and aiohttp needs no setting."""

import pytest

REALTIME = """
    import asyncio, contextlib, pytest

    def test_realtime():
        import openai

        with contextlib.suppress(Exception):
            with openai.OpenAI().realtime.connect(model="gpt-realtime"):
                pass

    def test_aiohttp():
        import aiohttp

        async def connect():
            async with aiohttp.ClientSession() as session:
                await session.ws_connect("wss://generativelanguage.googleapis.com/ws")

        with contextlib.suppress(aiohttp.ClientError):
            asyncio.run(connect())

    def test_grpc():
        import grpc

        host = "us-central1-aiplatform.googleapis.com:443"
        with grpc.secure_channel(host, grpc.ssl_channel_credentials()) as channel:
            with pytest.raises(grpc.RpcError):
                channel.unary_unary("/PredictionService/GenerateContent")(b"", timeout=30)
"""


def test_in_replay_they_are_refused_and_nothing_is_sent(project, llm):
    for module in ("websockets", "aiohttp", "grpc"):
        pytest.importorskip(module)
    project.write("test_app.py", REALTIME)
    # gRPC prefers its own variable to https_proxy.
    result = project.pytest("--lsproxy-mode=replay", env={"grpc_proxy": llm.url}).expect(failed=3)
    result.says(
        "A WebSocket to api.openai.com cannot be recorded or replayed",
        "A WebSocket to generativelanguage.googleapis.com cannot be recorded or replayed",
        "gRPC call to us-central1-aiplatform.googleapis.com cannot be recorded or replayed",
    )
    assert (llm.tunnels, llm.requests) == ([], [])


def test_while_recording_a_websocket_goes_live_and_is_named(project, llm):
    pytest.importorskip("aiohttp")
    project.write("test_app.py", REALTIME)
    project.pytest("-k", "aiohttp").expect(passed=1).says("A WebSocket to", "went live")
    assert [request.headers["upgrade"] for request in llm.requests] == ["websocket"]
    assert project.files() == {}


def test_aiohttp_is_routed_even_if_an_earlier_plugin_imported_it(project, llm):
    pytest.importorskip("aiohttp")
    project.write("early.py", "import aiohttp")
    project.write(
        "test_app.py",
        """
        import asyncio, os, aiohttp
        from calls import CHAT, chat

        async def status(**options):
            key = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
            async with aiohttp.ClientSession(headers=key, **options) as session:
                return (await session.post(CHAT, json=chat("Hello"))).status

        def test_plain():
            assert asyncio.run(status()) == 200

        def test_told_to_ignore_the_environment():
            asyncio.run(status(trust_env=False))
        """,
    )
    result = project.pytest("-p", "early").expect(passed=1, failed=1)
    result.says("FAILED test_app.py::test_told", "directly", "trust_env")
    assert len(llm.requests) == len(project.files()) == 1
