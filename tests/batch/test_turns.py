import threading
from concurrent.futures import ThreadPoolExecutor

from lockedroom.batch.turns import Turns
from tests.support.helpers import eventually


def test_runs_begin_in_order_and_only_as_others_end():
    turns, log = Turns(2), []
    may_end = [threading.Event() for _ in range(4)]

    def run(number):
        with turns.turn(number):
            log.append(f"+{number}")
            may_end[number].wait(30)
            log.append(f"-{number}")

    with ThreadPoolExecutor(4) as pool:
        for number in (3, 2, 1, 0):
            pool.submit(run, number)
        eventually(lambda: len(log) >= 2)
        for number, logged in ((1, 4), (2, 6), (0, 7), (3, 8)):
            may_end[number].set()
            eventually(lambda logged=logged: len(log) >= logged)
    assert sorted(log[:2]) == ["+0", "+1"] and log[2:] == ["-1", "+2", "-2", "+3", "-0", "-3"]


def test_a_stopped_batch_keeps_no_run_waiting():
    turns = Turns(1)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(turns.turn(5).__enter__)
        turns.release_all()
        assert waiting.exception(30) is None
