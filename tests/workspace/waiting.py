import time


def wait_for(condition):
    for _ in range(1800):
        if result := condition():
            return result
        time.sleep(0.1)
    raise AssertionError("the job did not get there")
