import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from backtrail.store.database import Database


def test_a_thread_waits_for_another_that_is_waiting_to_write(tmp_path):
    with (
        closing(Database(tmp_path)) as shared,
        closing(Database(tmp_path)) as other,
        ThreadPoolExecutor(2) as pool,
    ):
        with other.transaction():
            writing = pool.submit(shared.execute, "INSERT INTO trouble VALUES (x'00', 0)")
            time.sleep(0.1)
            reading = pool.submit(shared.value, "SELECT 7")
            time.sleep(0.6)
        assert (writing.result(), reading.result()) == (1, 7)
