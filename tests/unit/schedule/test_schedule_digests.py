from ansible_collections.glm_fleet.ampere.plugins.action.schedule_files import digests
from ansible_collections.glm_fleet.ampere.plugins.plugin_utils.settings import variable_names


def test_the_timers_view_is_compared_in_every_variable_of_the_plan():
    def seen(value):
        return digests({"groups": {"vllm_hosts": ["a"]}, "hostvars": {"a": dict.fromkeys(variable_names(), value)}})

    assert {name for name, _digest in seen(1).items() ^ seen(2).items()} == set(variable_names())
