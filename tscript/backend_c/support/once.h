/* The results of a function that runs once for each list of arguments. They are kept until the process ends. */

typedef struct {
    struct ts_memo *first;
    int owner; /* the process in which a thread is computing a result, or 0 */
} ts_memos;

/* Gives the result for `key` if it is known. If not, the caller computes it, and others wait for its ts_remember. */
TS_RUNTIME bool ts_recall(ts_memos *memos, const uintptr_t *key, size_t size, tscript_value *result);
TS_RUNTIME int ts_remember(
    ts_memos *memos, const uintptr_t *key, size_t size, int status, tscript_value *result, tscript_error *error);

/* After the generated functions. */

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

struct ts_memo {
    struct ts_memo *next;
    tscript_value result;
    uintptr_t key[];
};

static bool ts_find_memo(ts_memos *memos, const uintptr_t *key, size_t size, tscript_value *result) {
    for (struct ts_memo *memo = __atomic_load_n(&memos->first, __ATOMIC_ACQUIRE); memo; memo = memo->next)
        if (!__builtin_memcmp(memo->key, key, size)) return *result = tscript_retain(memo->result), true;
    return false;
}

bool ts_recall(ts_memos *memos, const uintptr_t *key, size_t size, tscript_value *result) {
    while (!ts_find_memo(memos, key, size, result)) {
        /* After a fork, the parent's claim counts for nothing: the thread that made it is not here. */
        int self = (int)getpid();
        if (__atomic_exchange_n(&memos->owner, self, __ATOMIC_ACQ_REL) != self) {
            if (!ts_find_memo(memos, key, size, result)) return false;
            __atomic_store_n(&memos->owner, 0, __ATOMIC_RELEASE);
            break;
        }
        nanosleep(&(struct timespec){0, 100000}, NULL);
    }
    return true;
}

int ts_remember(
    ts_memos *memos, const uintptr_t *key, size_t size, int status, tscript_value *result, tscript_error *error) {
    struct ts_memo *memo = status ? NULL : malloc(sizeof *memo + size);
    if (memo) {
        memo->next = memos->first;
        memo->result = tscript_retain(*result);
        __builtin_memcpy(memo->key, key, size);
        __atomic_store_n(&memos->first, memo, __ATOMIC_RELEASE);
    } else if (!status) {
        tscript_release(*result);
        status = TS_FAIL("MemoryError", "no memory to keep a result");
    }
    __atomic_store_n(&memos->owner, 0, __ATOMIC_RELEASE);
    return status;
}
