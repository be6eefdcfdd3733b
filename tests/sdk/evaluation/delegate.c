/* A TFLite external delegate that misbehaves as its one option says: refuse, idle, crash or wrong.
 * The structures repeat only as much of TFLite's stable C interface as it touches. */
#include <stdlib.h>
#include <string.h>

typedef struct {
    void *init, *free, *prepare;
    int (*invoke)(void *, void *);
    void *profiling_string;
    int builtin_code;
    const char *custom_name;
    int version;
    void *newer[8];
} Registration;

typedef struct Context {
    size_t tensors_size;
    int (*get_execution_plan)(struct Context *, void **);
    void *unused[6];
    int (*replace_nodes)(struct Context *, Registration, void *, void *);
} Context;

typedef struct {
    void *data;
    int (*prepare)(Context *, void *);
    void *rest[8];
} Delegate;

static char mode[16];

static int compute_nothing(void *context, void *node) {
    if (!strcmp(mode, "crash")) abort();
    return 0;
}

static int take_every_node(Context *context, void *delegate) {
    void *nodes;
    if (!strcmp(mode, "idle")) return 0;
    context->get_execution_plan(context, &nodes);
    return context->replace_nodes(context, (Registration){.invoke = compute_nothing, .custom_name = "test"}, nodes, delegate);
}

Delegate *tflite_plugin_create_delegate(char **keys, char **values, size_t count, void (*report)(const char *)) {
    static Delegate delegate = {.prepare = take_every_node};
    strncpy(mode, count ? values[0] : "", sizeof mode - 1);
    if (strcmp(mode, "refuse")) return &delegate;
    report("no device");
    return NULL;
}

void tflite_plugin_destroy_delegate(Delegate *delegate) {}
