import time


def wait_for(condition, seconds=60):
    """The limit only ends a test that hangs; no test depends on speed."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value
