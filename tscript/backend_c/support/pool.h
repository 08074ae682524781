/* Parallel loops, on one pool of threads for the whole process. */

/* Runs the iterations from `begin` up to `end` in order, and stops at the first that fails. */
typedef int (*ts_task)(const void *closure, int64_t begin, int64_t end, tscript_error *error);

TS_RUNTIME int ts_parallel(ts_task task, const void *closure, int64_t count, tscript_error *error);

/* After the generated functions. */

#ifdef TSCRIPT_NO_THREADS

int ts_parallel(ts_task task, const void *closure, int64_t count, tscript_error *error) {
    return task(closure, 0, count, error);
}

#else

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define TS_LOAD(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define TS_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_SEQ_CST)
#define TS_ADD(place, amount) __atomic_fetch_add(&(place), amount, __ATOMIC_SEQ_CST)

enum { TS_MOST_THREADS = 1024, TS_CHUNKS_PER_THREAD = 8, TS_SPIN_NANOSECONDS = 200000, TS_STACK_BYTES = 8 << 20 };
enum { TS_PATH_BYTES = 4096 };

typedef struct {
    ts_task task;
    const void *closure;
    tscript_error *error;
    uint64_t count, chunks;
    uint64_t failed_at; /* the lowest chunk that failed, or `chunks` */
} ts_job;

/* The chunks that are left of one thread's share of a job: from the low half of `ends` up to the high half.
 * A thread has the same share of every loop, so it finds in its own cache what it touched in the last one. */
static struct {
    uint32_t ends;
} __attribute__((aligned(64))) ts_shares[TS_MOST_THREADS];

/* A counter on which threads can sleep. */
typedef struct {
    unsigned value, sleepers;
    pthread_cond_t changed;
} ts_signal;

static struct {
    int busy, threads; /* `threads` counts the caller, and is 0 until the workers start */
    bool handles_fork;
    ts_job *job;
    ts_signal posted, working;
    pthread_mutex_t lock;
} ts_pool;

static int64_t ts_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Waits until the counter is not `seen`. It yields as it spins, in case the thread it waits for needs this core. */
static void ts_wait(ts_signal *counter, unsigned seen) {
    for (int64_t deadline = ts_now() + TS_SPIN_NANOSECONDS; ts_now() < deadline; sched_yield())
        for (int spin = 0; spin < 1000; spin++)
            if (TS_LOAD(counter->value) != seen) return;
    pthread_mutex_lock(&ts_pool.lock);
    TS_ADD(counter->sleepers, 1);
    while (TS_LOAD(counter->value) == seen) pthread_cond_wait(&counter->changed, &ts_pool.lock);
    TS_ADD(counter->sleepers, -1);
    pthread_mutex_unlock(&ts_pool.lock);
}

static void ts_change(ts_signal *counter, int amount) {
    TS_ADD(counter->value, amount);
    if (!TS_LOAD(counter->sleepers)) return;
    pthread_mutex_lock(&ts_pool.lock);
    pthread_cond_broadcast(&counter->changed);
    pthread_mutex_unlock(&ts_pool.lock);
}

/* The first chunk that is left of a share, or for another thread than its owner the last. -1 if none is. */
static int ts_take(int share, bool is_own) {
    uint32_t *place = &ts_shares[share].ends, ends = TS_LOAD(*place);
    while ((ends & 0xffff) < ends >> 16)
        if (__atomic_compare_exchange_n(
                place, &ends, is_own ? ends + 1 : ends - 0x10000, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
            return (int)(is_own ? ends & 0xffff : (ends >> 16) - 1);
    return -1;
}

static int64_t ts_chunk_start(const ts_job *job, uint64_t chunk) {
    return (int64_t)(job->count / job->chunks * chunk + job->count % job->chunks * chunk / job->chunks);
}

static __attribute__((cold)) void ts_keep_lowest_error(ts_job *job, uint64_t chunk, const tscript_error *error) {
    tscript_object *unwanted = error->cause;
    pthread_mutex_lock(&ts_pool.lock);
    if (chunk < job->failed_at) {
        if (job->error) {
            unwanted = job->failed_at < job->chunks ? job->error->cause : NULL;
            *job->error = *error;
        }
        TS_STORE(job->failed_at, chunk);
    }
    pthread_mutex_unlock(&ts_pool.lock);
    if (unwanted) tscript_release_object(unwanted);
}

/* A thread runs its own share, and then helps the others. Every chunk below one that fails still runs. */
static __attribute__((noinline)) void ts_run_chunks(ts_job *job, int thread) {
    tscript_error error;
    for (int turn = 0; turn < ts_pool.threads; turn++)
        for (int taken; (taken = ts_take((thread + turn) % ts_pool.threads, turn == 0)) >= 0;) {
            uint64_t chunk = (uint64_t)taken;
            if (chunk >= TS_LOAD(job->failed_at)) continue;
            if (job->task(job->closure, ts_chunk_start(job, chunk), ts_chunk_start(job, chunk + 1), &error))
                ts_keep_lowest_error(job, chunk, &error);
        }
}

static void *ts_work(void *number) {
    for (unsigned seen = 0;;) {
        ts_wait(&ts_pool.posted, seen);
        seen = TS_LOAD(ts_pool.posted.value);
        TS_ADD(ts_pool.working.value, 1); /* before the job is read, so that its owner waits for this thread */
        ts_job *job = TS_LOAD(ts_pool.job);
        if (job) ts_run_chunks(job, (int)(intptr_t)number);
        ts_change(&ts_pool.working, -1);
    }
    return NULL;
}

/* Reads up to two numbers from a file of a cgroup. One that is missing, or is the word "max", is left as it was. */
static __attribute__((cold, noinline)) void ts_read_cgroup(
    const char *mount, const char *group, const char *name, long *first, long *second) {
    char path[TS_PATH_BYTES + 64];
    snprintf(path, sizeof path, "/sys/fs/cgroup%s%s/%s", mount, group, name);
    FILE *file = fopen(path, "re");
    if (!file) return;
    __attribute__((unused)) int found = fscanf(file, "%ld %ld", first, second);
    fclose(file);
}

/* `cores`, or fewer if this process's cgroup, or one above it, has a CPU quota. In a container the mount may start
 * part of the way down the group's path: then the longer paths do not exist, and the mount's root has the quota. */
static __attribute__((cold)) long ts_within_quota(long cores) {
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups) return cores;
    for (char line[TS_PATH_BYTES]; fgets(line, sizeof line, groups);) { /* id:controllers:/group */
        char *controllers = strchr(line, ':'), *group = strchr(line, '/');
        if (!controllers || !group) continue;
        group[strcspn(group, "\n")] = 0;
        controllers[0] = group[-1] = ',';
        bool is_version_2 = group == controllers + 2;
        if (!is_version_2 && !strstr(controllers, ",cpu,")) continue;
        for (char *end = strchr(group, 0); end; end = strrchr(group, '/')) {
            long quota = 0, period = 0, unused;
            *end = 0;
            if (is_version_2) {
                ts_read_cgroup("", group, "cpu.max", &quota, &period);
            } else {
                ts_read_cgroup("/cpu", group, "cpu.cfs_quota_us", &quota, &unused);
                ts_read_cgroup("/cpu", group, "cpu.cfs_period_us", &period, &unused);
            }
            if (quota > 0 && period > 0 && (quota - 1) / period < cores) cores = (quota - 1) / period + 1;
        }
    }
    fclose(groups);
    return cores;
}

static long ts_core_count(void) {
#ifdef CPU_COUNT
    cpu_set_t cores;
    if (!sched_getaffinity(0, sizeof cores, &cores)) return CPU_COUNT(&cores);
#endif
    return sysconf(_SC_NPROCESSORS_ONLN);
}

static long ts_thread_count(void) {
    const char *setting = getenv("TSCRIPT_THREADS");
    long count = setting ? strtol(setting, NULL, 10) : 0;
    if (count < 1) count = ts_within_quota(ts_core_count());
    return count < TS_MOST_THREADS ? count : TS_MOST_THREADS;
}

/* The child of a fork has none of the workers. */
static void ts_forget_pool(void) {
    __builtin_memset(&ts_pool, 0, sizeof ts_pool);
    ts_pool.handles_fork = true;
}

static __attribute__((cold)) void ts_start_pool(void) {
    if (!ts_pool.handles_fork) ts_pool.handles_fork = !pthread_atfork(NULL, NULL, ts_forget_pool);
    pthread_mutex_init(&ts_pool.lock, NULL);
    pthread_cond_init(&ts_pool.posted.changed, NULL);
    pthread_cond_init(&ts_pool.working.changed, NULL);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, TS_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    sigset_t all, before; /* signals are for the host's own threads */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t worker;
    long wanted = ts_thread_count();
    ts_pool.threads = 1;
    while (ts_pool.threads < wanted && !pthread_create(&worker, &attributes, ts_work, (void *)(intptr_t)ts_pool.threads))
        ts_pool.threads++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
}

/* A caller that finds the pool busy, in a nested loop or on another thread, runs its loop itself. */
TS_SHARED int tscript_parallel_v1(ts_task task, const void *closure, int64_t count, tscript_error *error) {
    if (TS_LOAD(ts_pool.busy) || __atomic_exchange_n(&ts_pool.busy, 1, __ATOMIC_SEQ_CST))
        return task(closure, 0, count, error);
    if (!ts_pool.threads) ts_start_pool();
    uint32_t threads = (uint32_t)ts_pool.threads, chunks = threads * TS_CHUNKS_PER_THREAD;
    if (count < chunks) chunks = (uint32_t)count;
    for (uint32_t thread = 0; thread < threads; thread++)
        ts_shares[thread].ends = thread * chunks / threads | ((thread + 1) * chunks / threads) << 16;
    ts_job job = {task, closure, error, (uint64_t)count, chunks, chunks};
    TS_STORE(ts_pool.job, &job);
    ts_change(&ts_pool.posted, 1);
    ts_run_chunks(&job, 0);
    TS_STORE(ts_pool.job, NULL);
    for (unsigned working; (working = TS_LOAD(ts_pool.working.value));) ts_wait(&ts_pool.working, working);
    TS_STORE(ts_pool.busy, 0);
    return job.failed_at < chunks ? -1 : 0;
}

typedef int (*ts_runner)(ts_task, const void *, int64_t, tscript_error *);

/* Every library has the code above, and all use that of the first one to make its symbols global. */
static __attribute__((cold)) ts_runner ts_find_runner(void) {
    void *process = dlopen(NULL, RTLD_LAZY), *found = process ? dlsym(process, "tscript_parallel_v1") : NULL;
    Dl_info self;
    if (process && !found && dladdr(&ts_pool, &self) && dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL))
        found = dlsym(process, "tscript_parallel_v1");
    return found ? (ts_runner)found : tscript_parallel_v1;
}

int ts_parallel(ts_task task, const void *closure, int64_t count, tscript_error *error) {
    static ts_runner runner;
    if (count < 2) return task(closure, 0, count, error);
    if (!TS_LOAD(runner)) TS_STORE(runner, ts_find_runner());
    return TS_LOAD(runner)(task, closure, count, error);
}

#endif
