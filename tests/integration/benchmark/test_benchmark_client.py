"""What the client is started with. The server and the client are stand-ins."""

import pytest
from ansible_collections.glm_fleet.ampere.plugins.module_utils.benchmark.measure import KEY_VARIABLE, measure
from ansible_collections.glm_fleet.ampere.plugins.module_utils.benchmark.workloads import points
from ansible_collections.glm_fleet.ampere.plugins.module_utils.errors import FleetError

from tests.support import Host

CLIENT = """#!/bin/sh
echo "refused: $OPENAI_API_KEY" >&2
echo "key=$(echo "$OPENAI_API_KEY" | tr - _); own=$OWN; ca=$(cat "$SSL_CERT_FILE" | head -1); argv=$*" >&2
exit 1
"""


def test_each_target_gets_its_own_key_and_never_as_an_argument(tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "left-over")
    host, variables = Host(tmp_path), {"vllm_serve_api_key": "hosts-key", "vllm_serve_environment": {"OWN": 1}}

    def started_with(**given):
        unset = {"url": None, "api_key": None, "authorities": None, "timeout": 600}
        with pytest.raises(FleetError, match="`vllm bench serve` failed") as error:
            measure({"plan": host.params(**variables)["plan"], "point": points({}, {})[0], **unset, **given}, False)
        environment, _separator, argv = str(error.value).partition("argv=")
        assert "-key" not in environment + argv
        return environment, argv

    try:
        host.serve(**variables)
        host.python.write_text(CLIENT)
        environment, argv = started_with()
        assert "key=hosts_key; own=1;" in environment
        assert f"--base-url=http://127.0.0.1:{host.variables['vllm_serve_port']} " in argv
        environment, argv = started_with(url="https://front", api_key="fronts-key", authorities="PEM")
        assert "key=fronts_key; own=1; ca=PEM;" in environment and "--base-url=https://front " in argv
        assert "key=;" in started_with(url="https://front")[0]
        assert not list(host.layout.home.glob("benchmark-*"))
    finally:
        host.uninstall()
