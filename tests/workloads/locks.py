"""Threads wait for a lock in the functions locked_*, and by their own choice in idle_*."""

import concurrent.futures
import queue
import threading
import time

SECONDS = 0.11


def beside(function, *arguments):
    thread = threading.Thread(target=function, args=arguments)
    thread.start()
    return thread


def locked_lock(lock):
    with lock:
        pass


def locked_rlock(lock):
    with lock:
        pass


def locked_interpreter(end):
    while time.monotonic() < end:
        sum(range(100))


def idle_queue(jobs):
    jobs.get()


def idle_holder(lock):
    with lock:
        time.sleep(SECONDS)


def idle_join():
    beside(time.sleep, SECONDS).join()


# Twice, as one wait may lack its stack.
for _ in range(2):
    for function, lock in (locked_lock, threading.Lock()), (locked_rlock, threading.RLock()):
        with lock:
            waiter = beside(function, lock)
            time.sleep(SECONDS)
        waiter.join()
    jobs = queue.Queue()
    waiter = beside(idle_queue, jobs)
    idle_holder(threading.Lock())
    jobs.put(1)
    waiter.join()
    idle_join()
end = time.monotonic() + 4 * SECONDS
for spinner in [beside(locked_interpreter, end) for _ in range(2)]:
    spinner.join()

# Its thread works, and then waits for the next job.
with concurrent.futures.ThreadPoolExecutor(1) as pool:
    pool.submit(time.sleep, SECONDS)
    time.sleep(3 * SECONDS)
