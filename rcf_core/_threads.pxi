# Sharing numbered tasks among threads. They start and end inside one call that runs no Python,
# so Ctrl-C never finds the trees half changed, and no pool is left to break a fork.
# The threads and locks are Python's own, which every platform has, and need no GIL.

cdef extern from "pythread.h" nogil:
    ctypedef void* Lock "PyThread_type_lock"
    Lock PyThread_allocate_lock()
    void PyThread_free_lock(Lock)
    int PyThread_acquire_lock(Lock, bint wait)
    void PyThread_release_lock(Lock)
    unsigned long PyThread_start_new_thread(void (*)(void*) noexcept nogil, void*)

ctypedef void (*Task)(void* job, Py_ssize_t number, char* scratch) noexcept nogil

cdef struct Queue:
    Task task
    void* job
    Py_ssize_t count
    Py_ssize_t taken
    Lock lock  # guards `taken`

cdef struct Worker:
    Queue* queue
    char* scratch
    Lock running  # held until the worker has finished


cdef void work(void* argument) noexcept nogil:
    cdef Worker* worker = <Worker*>argument
    cdef Queue* queue = worker.queue
    cdef Py_ssize_t number
    while True:
        PyThread_acquire_lock(queue.lock, True)
        number = queue.taken
        queue.taken += 1
        PyThread_release_lock(queue.lock)
        if number >= queue.count:
            break
        queue.task(queue.job, number, worker.scratch)
    if worker.running != NULL:
        PyThread_release_lock(worker.running)


cdef bint start_worker(Worker* worker) noexcept nogil:
    """False if the system refuses. The other workers then do this one's share."""
    worker.running = PyThread_allocate_lock()
    if worker.running == NULL:
        return False
    PyThread_acquire_lock(worker.running, True)
    if PyThread_start_new_thread(work, worker) == <unsigned long>-1:
        PyThread_release_lock(worker.running)
        PyThread_free_lock(worker.running)
        return False
    return True


cdef inline char* aligned(void* memory) noexcept nogil:
    """The first start of a cache line."""
    return <char*>memory + (64 - <size_t>memory % 64) % 64


cdef int run_tasks(
    Task task, void* job, Py_ssize_t count, Py_ssize_t threads, size_t scratch
) except -1:
    """Run tasks 0 to count - 1 without the GIL. Each thread has `scratch` bytes, at first zero."""
    threads = max(1, min(threads, count, 1024))
    scratch += 64
    cdef Worker* workers = <Worker*>calloc(threads, sizeof(Worker) + scratch)
    if workers == NULL:
        raise MemoryError()
    cdef Queue queue = Queue(task, job, count, 0, NULL)
    cdef Py_ssize_t i, started = 1
    with nogil:
        for i in range(threads):
            workers[i].queue = &queue
            workers[i].scratch = aligned(<char*>(workers + threads) + i * scratch)
        if threads > 1:
            queue.lock = PyThread_allocate_lock()
        if queue.lock == NULL:
            for i in range(count):
                task(job, i, workers.scratch)
        else:
            while started < threads and start_worker(workers + started):
                started += 1
            work(workers)
            for i in range(1, started):
                PyThread_acquire_lock(workers[i].running, True)
                PyThread_release_lock(workers[i].running)
                PyThread_free_lock(workers[i].running)
            PyThread_free_lock(queue.lock)
    free(workers)
    return 0
