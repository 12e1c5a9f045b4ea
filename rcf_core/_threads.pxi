# Sharing numbered tasks among threads. They start and end inside one call that runs no Python,
# so Ctrl-C never finds the trees half changed, and no pool is left to break a fork.

cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_t:
        pass
    int pthread_create(pthread_t*, const void*, void* (*)(void*) noexcept nogil, void*)
    int pthread_join(pthread_t, void**)

cdef extern from * nogil:
    Py_ssize_t fetch_and_add "__sync_fetch_and_add"(Py_ssize_t*, Py_ssize_t)

ctypedef void (*Task)(void* job, Py_ssize_t number, char* scratch) noexcept nogil

cdef struct Queue:
    Task task
    void* job
    Py_ssize_t count
    Py_ssize_t taken

cdef struct Worker:
    pthread_t thread
    Queue* queue
    char* scratch


cdef void* work(void* argument) noexcept nogil:
    cdef Worker* worker = <Worker*>argument
    cdef Queue* queue = worker.queue
    cdef Py_ssize_t number = fetch_and_add(&queue.taken, 1)
    while number < queue.count:
        queue.task(queue.job, number, worker.scratch)
        number = fetch_and_add(&queue.taken, 1)
    return NULL


cdef inline char* aligned(void* memory) noexcept nogil:
    """The first start of a cache line."""
    return <char*>memory + (-<size_t>memory) % 64


cdef int run(Task task, void* job, Py_ssize_t count, Py_ssize_t threads, size_t scratch) except -1:
    """Run tasks 0 to count - 1 without the GIL. Each thread has `scratch` bytes, at first zero."""
    threads = max(1, min(threads, count))
    scratch += 64
    cdef Queue queue = Queue(task, job, count, 0)
    cdef Worker* workers = <Worker*>calloc(threads, sizeof(Worker) + scratch)
    if workers == NULL:
        raise MemoryError()
    cdef Py_ssize_t i, started = 1
    with nogil:
        for i in range(threads):
            workers[i].queue = &queue
            workers[i].scratch = aligned(<char*>(workers + threads) + i * scratch)
        # If the system refuses a thread, the others do its share.
        while started < threads:
            if pthread_create(&workers[started].thread, NULL, work, workers + started):
                break
            started += 1
        work(workers)
        for i in range(1, started):
            pthread_join(workers[i].thread, NULL)
    free(workers)
    return 0
