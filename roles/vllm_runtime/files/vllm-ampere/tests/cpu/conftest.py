import os

import pytest
import torch

os.environ["TRITON_INTERPRET"] = "1"  # read when a kernel is defined, so before Triton is imported


@pytest.fixture(scope="session", autouse=True)
def inline_assembly():
    from support.ptx import teach_interpreter

    teach_interpreter()


@pytest.fixture
def device():
    return torch.device("cpu")


@pytest.fixture
def dtype():
    return torch.float16  # the interpreter is silently wrong in bf16
