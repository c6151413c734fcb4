from ansible_collections.glm_fleet.ampere.plugins.module_utils.containers.docker import without_variables


def test_a_build_gets_the_sites_mounts_and_none_of_its_variables():
    variables = ["-e", "A=hush", "-eB=hush", "--env", "C", "--env=D=hush", "--env-file", "/hush", "--env-file=/hush"]
    others = ["--volume=/a:/a", "--ulimit", "memlock=-1", "--expose=1"]
    assert without_variables([*variables, *others]) == others
