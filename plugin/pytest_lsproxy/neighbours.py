"""Other plugins that have a say in a test's traffic."""

import pytest

_BLOCKED = ("A test tried to use socket", "Network is disabled")
SOCKET_ADVICE = (
    "Replays come from a proxy on loopback, which this test may not reach. Pass "
    "--allow-hosts=127.0.0.1 to pytest-socket, or --allowed-hosts=127.0.0.1 to pytest-recording. "
    "lsproxy then keeps the rest of the network blocked."
)


def vcr_is_recording(config: pytest.Config) -> bool:
    return config.getoption("--record-mode", None) not in (None, "none")


def is_served_by_vcr(item: pytest.Item) -> bool:
    option = item.config.getoption
    wrapper = getattr(getattr(item, "obj", None), "_self_wrapper", None)  # vcr.use_cassette's
    if type(getattr(wrapper, "__self__", wrapper)).__module__.startswith("vcr."):
        return True
    return (
        item.get_closest_marker("vcr") is not None
        and any(map(item.config.pluginmanager.has_plugin, ("recording", "vcr", "cassetter")))
        and not option("--disable-recording", False)
        and not option("--disable-vcr", False)
    )


def blocks_network(item: pytest.Item | pytest.Collector) -> bool:
    """Such a test is let through to loopback, and the proxy must not be its way out."""
    options, markers = vars(item.config.option), {marker.name for marker in item.iter_markers()}
    if "enable_socket" in markers or "socket_enabled" in getattr(item, "fixturenames", ()):
        return False
    asked = ("disable_socket", "allow_hosts", "block_network")
    return not options.get("force_enable_socket") and any(
        options.get(name) or name in markers for name in asked
    )


def was_blocked(report: pytest.TestReport) -> bool:
    text = report.longreprtext
    return any(sign in text for sign in _BLOCKED)
