#include "http/routes.h"

#include <stdio.h>
#include <string.h>

#include "http/metrics.h"
#include "http/page.h"
#include "http/parse.h"
#include "http/response.h"
#include "monitor/clock.h"
#include "monitor/verdict.h"

#define API "/api/v1/"

DEFINE_NAMES(view_paths, "/health", "/metrics", API "status", API "verdicts");

static const char *text_at(const json_t *document, const char *key) {
    const char *text = json_string_value(json_object_get(document, key));
    return text ? text : "";
}

static bool node_is_usable(const json_t *document) {
    return name_find(&verdict_state_names, text_at(document, "state")) > STATE_UNKNOWN;
}

static char *health_line(const json_t *document) {
    char text[2 * MESSAGE_SIZE];
    TEXT_FORMAT(text, "%s (%s%s): %s", text_at(document, "state"), text_at(document, "reason"),
                json_is_true(json_object_get(document, "simulated")) ? ", simulated" : "",
                text_at(document, "message"));
    char *line = NULL;
    return asprintf(&line, "%s\n", text) < 0 ? NULL : line;
}

// The status without its measurements. They are most of its bytes, and would slow `gpuvet check`.
static struct MHD_Response *verdicts_response(const json_t *document) {
    static const char *const measurements[] = {"round",
                                               "telemetry",
                                               "full_round",
                                               "rounds_total",
                                               "probe_failures_total",
                                               "results_checked_total"};
    json_auto_t *verdicts = json_copy((json_t *)document);
    json_auto_t *gpus = json_array();
    size_t at;
    json_t *gpu;
    json_array_foreach (json_object_get(document, "gpus"), at, gpu) {
        json_t *brief = json_copy(gpu);
        for (size_t i = 0; i < ARRAY_SIZE(measurements); i++)
            json_object_del(brief, measurements[i]);
        if (json_array_append_new(gpus, brief) < 0)
            return NULL;
    }
    return json_object_set(verdicts, "gpus", gpus) < 0 ? NULL : response_json(verdicts);
}

static struct MHD_Response *render_view(enum view view, const json_t *document) {
    if (view == VIEW_HEALTH)
        return response_take(TYPE_TEXT, health_line(document));
    if (view == VIEW_METRICS)
        return response_take(TYPE_METRICS, metrics_render(document));
    return view == VIEW_VERDICTS ? verdicts_response(document) : response_json(document);
}

void routes_drop_views(struct routes *routes) {
    for (int view = 0; view < VIEW_COUNT; view++) {
        MHD_destroy_responsep(&routes->views[view]);
        routes->views[view] = NULL;
    }
    json_decref(TAKE(routes->document));
}

static void serve_view(struct routes *routes, struct http_request *request, enum view view) {
    json_auto_t *document = routes->handlers.status(routes->handlers.context);
    if (document != routes->document) {
        routes_drop_views(routes);
        routes->document = json_incref(document);
    }
    if (document && !routes->views[view])
        routes->views[view] = render_view(view, document);
    const bool unusable = view == VIEW_HEALTH && !node_is_usable(document);
    request_answer(request, unusable ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK,
                   routes->views[view]);
}

struct query_reader {
    const char *values[PARAMETER_COUNT];
    char error[MESSAGE_SIZE];
};

static enum MHD_Result read_parameter(void *context, enum MHD_ValueKind kind, const char *key,
                                      const char *value) {
    (void)kind;
    struct query_reader *reader = context;
    const int parameter = name_find(&history_parameter_names, key);
    if (!value || !*value)
        return MHD_YES;
    if (parameter >= 0)
        reader->values[parameter] = value;
    else
        TEXT_FORMAT(reader->error,
                    "history takes gpu, owner, since, until, limit, only and skip, not \"%s\"",
                    key);
    return parameter < 0 ? MHD_NO : MHD_YES;
}

static void serve_history(const struct routes *routes, struct http_request *request) {
    struct query_reader reader = {0};
    struct history_query query;
    request_visit_query(request, read_parameter, &reader);
    if (*reader.error ||
        history_query_parse(reader.values, moment_now(0).wall, &query, reader.error) < 0) {
        http_reply_error(request, MHD_HTTP_BAD_REQUEST, "%s", reader.error);
        return;
    }
    query.remote = !request->local;
    routes->handlers.history(routes->handlers.context, &query, request);
}

static void serve_control(const struct routes *routes, struct http_request *request,
                          enum control_command command) {
    struct control control;
    char error[MESSAGE_SIZE];
    if (!request->local)
        http_reply_error(request, MHD_HTTP_FORBIDDEN,
                         "TCP only reads: use the gpuvet command on the node, or its Unix socket");
    else if (!request->may_control)
        http_reply_error(request, MHD_HTTP_FORBIDDEN,
                         "only root and the daemon's own user may control it: try sudo");
    else if (request_visit_query(request, NULL, NULL) > 0)
        http_reply_error(request, MHD_HTTP_BAD_REQUEST,
                         "a command takes no query: put its arguments in a JSON body");
    else if (control_parse(command, request->body, request->body_size, &control, error) < 0)
        http_reply_error(request, MHD_HTTP_BAD_REQUEST, "%s", error);
    else
        routes->handlers.control(routes->handlers.context, &control, request);
}

static void refuse_method(struct http_request *request, const char *allowed) {
    char text[MESSAGE_SIZE];
    TEXT_FORMAT(text, "this route takes only %s", allowed);
    struct MHD_Response *response = response_error(text);
    if (response)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, allowed);
    request_answer_once(request, MHD_HTTP_METHOD_NOT_ALLOWED, response);
}

static const struct page_file *find_page_file(const char *path) {
    if (path[0] != '/')
        return NULL;
    for (const struct page_file *file = page_files; file->name; file++)
        if (strcmp(file->name, path[1] ? path + 1 : "index.html") == 0)
            return file;
    return NULL;
}

static void serve_read_only(struct routes *routes, struct http_request *request) {
    const int view = name_find(&view_paths, request->path);
    const struct page_file *file = find_page_file(request->path);
    const bool livez = strcmp(request->path, "/livez") == 0;
    const bool history = strcmp(request->path, API "history") == 0;

    if (view < 0 && !file && !livez && !history)
        http_reply_error(request, MHD_HTTP_NOT_FOUND,
                         "no such route: try /, /health, /livez, /metrics, " API "status or " API
                         "history");
    else if (strcmp(request->method, "GET") != 0 && strcmp(request->method, "HEAD") != 0)
        refuse_method(request, "GET, HEAD");
    else if (view >= 0)
        serve_view(routes, request, (enum view)view);
    else if (file)
        request_answer_once(request, MHD_HTTP_OK, response_static(file->type, file->text));
    else if (livez)
        request_answer_once(request, MHD_HTTP_OK, response_static(TYPE_TEXT, "ok\n"));
    else
        serve_history(routes, request);
}

void routes_handle(void *context, struct http_request *request) {
    const int command = strncmp(request->path, API, strlen(API)) == 0
                            ? name_find(&control_command_names, request->path + strlen(API))
                            : -1;
    if (command < 0)
        serve_read_only(context, request);
    else if (request->local && strcmp(request->method, "POST") != 0)
        refuse_method(request, "POST");
    else
        serve_control(context, request, (enum control_command)command);
}
