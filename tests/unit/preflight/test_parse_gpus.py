import pytest
from ansible_collections.glm_fleet.ampere.plugins.module_utils.errors import FleetError
from ansible_collections.glm_fleet.ampere.plugins.module_utils.preflight.smi import MAX_REPORT, parse_gpus
from hypothesis import given
from hypothesis import strategies as st

from tests.standins.nvidia_smi import report

INDICES = st.lists(st.integers(0, 7))
BUSY = report(count=1, processes=[{"gpu": 0, "pid": 7, "name": "NAME", "memory_mib": 5}])


@given(st.integers(0, 8), st.integers(1, 300_000), INDICES, INDICES)
def test_the_whole_gpu_is_read_and_not_its_slices(count, memory_mib, on, pending):
    gpus = parse_gpus(report(count=count, memory_mib=memory_mib, mig=on, mig_pending=pending))
    assert [(gpu["index"], gpu["name"], gpu["memory_mib"], gpu["mig"]) for gpu in gpus] == [
        (index, "NVIDIA A100-SXM4-80GB", memory_mib, index in on + pending) for index in range(count)
    ]


@pytest.mark.parametrize(("mode", "expected"), [("N/A", False), ("Unknown Error", None)])
def test_a_gpu_without_mig_differs_from_one_that_will_not_tell(mode, expected):
    assert parse_gpus(BUSY.replace("Disabled", mode))[0]["mig"] is expected


def test_a_sentence_is_not_a_number():
    assert parse_gpus(report(fault="sentences"))[0]["memory_mib"] is None


def test_warnings_and_crlf_are_passed_over():
    assert parse_gpus(f"WARNING: a < b\n{BUSY}\nWARNING: infoROM".replace("\n", "\r\n")) == parse_gpus(BUSY)


@given(st.text(st.characters(exclude_characters="\n")) | st.sampled_from(["a & <b>", "</process_name>", "&#0;"]))
def test_no_process_name_spoils_the_report(name):
    (process,) = parse_gpus(BUSY.replace("NAME", name))[0]["processes"]
    assert (process["pid"], process["memory_mib"]) == (7, 5)


@given(st.text() | st.integers(0, len(BUSY) - 1).map(lambda length: BUSY[:length]))
def test_anything_but_a_whole_report_is_refused(text):
    with pytest.raises(FleetError, match="nvidia-smi -q -x"):
        parse_gpus(text)


def test_an_error_in_place_of_the_report_is_diagnosed():
    with pytest.raises(FleetError, match="Reboot the host"):
        parse_gpus("Failed to initialize NVML: Driver/library version mismatch")


def test_the_wrong_type_or_size_is_refused():
    with pytest.raises(FleetError, match="pass stdout"):
        parse_gpus({"stdout": BUSY})
    with pytest.raises(FleetError, match="over 16 MiB"):
        parse_gpus(BUSY + " " * MAX_REPORT)
