// An endpoint with a short deadline and few connections, on a loop that the test runs itself.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "http/endpoint.h"
#include "http/reply.h"

enum { LIMIT = 4, TURN_US = 5000, SHORT_US = 200 * 1000, LONG_US = 600 * 1000 * 1000 };

#define NOW "GET /now HTTP/1.1\r\nHost: a\r\n\r\n"
#define GET_LATER "GET /later HTTP/1.1\r\nHost: a\r\n\r\n"
#define POST_LATER "POST /later HTTP/1.1\r\nHost: a\r\nContent-Length: 0\r\n\r\n"

static struct {
    sd_event *loop;
    struct endpoint *endpoint;
    struct sockaddr_un address;
    socklen_t address_size;
    struct http_request *waiting[LIMIT];
    int waiting_count;
} rig;

static void handle(void *context, struct http_request *request) {
    (void)context;
    if (strcmp(request->path, "/later") == 0)
        rig.waiting[rig.waiting_count++] = request;
    else
        http_reply_json(request, json_pack("{s:I}", "body", (json_int_t)request->body_size));
}

static void start(int64_t step_time) {
    const struct endpoint_options options = {
        .local = true, .max_connections = LIMIT, .step_time = step_time, .handle = handle};
    rig.address = (struct sockaddr_un){.sun_family = AF_UNIX};
    rig.address_size = sizeof rig.address;
    const int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&rig.address, sizeof(sa_family_t)), 0);
    assert_int_equal(getsockname(fd, (struct sockaddr *)&rig.address, &rig.address_size), 0);
    assert_int_equal(listen(fd, 64), 0);
    assert_true(sd_event_new(&rig.loop) >= 0);
    assert_true(endpoint_new(rig.loop, &options, &rig.endpoint) >= 0);
    assert_true(endpoint_listen(rig.endpoint, fd) >= 0);
}

static void answer_waiting(void) {
    while (rig.waiting_count > 0)
        http_reply_json(rig.waiting[--rig.waiting_count], json_pack("{s:b}", "late", true));
}

static int stop_serving(void **state) {
    (void)state;
    endpoint_free(TAKE(rig.endpoint));
    answer_waiting();
    sd_event_unref(rig.loop);
    return 0;
}

static int64_t now_us(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000000) + time.tv_nsec / 1000;
}

// Returns how often the loop had something to do.
static int run_loop_for(int64_t time) {
    int wakes = 0;
    for (const int64_t end = now_us() + time; now_us() < end;)
        wakes += sd_event_run(rig.loop, TURN_US) > 0;
    return wakes;
}

static void run_until_idle(void) {
    for (int turns = 0; sd_event_run(rig.loop, 0) > 0; turns++)
        if (turns > 1000)
            fail_msg("the loop spins");
}

static void send_text(int fd, const char *text) {
    send(fd, text, strlen(text), MSG_NOSIGNAL);
}

static int connect_and_send(const char *text) {
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&rig.address, rig.address_size), 0);
    send_text(fd, text);
    return fd;
}

// What comes next, or "" at a hang-up. Meanwhile it sends `drip` again and again.
static const char *receive_while_sending(int fd, const char *drip) {
    static char text[2048];
    for (int turn = 0; turn < 2000; turn++) {
        run_until_idle();
        const ssize_t size = recv(fd, text, sizeof text - 1, 0);
        if (size >= 0 || errno != EAGAIN) {
            text[size < 0 ? 0 : size] = '\0';
            return text;
        }
        send_text(fd, drip);
        run_loop_for(TURN_US);
    }
    return "silence";
}

static const char *receive(int fd) {
    return receive_while_sending(fd, "");
}

static bool is_quiet_and_open(int fd) {
    return recv(fd, &(char){0}, 1, MSG_PEEK) < 0 && errno == EAGAIN;
}

#define assert_hears(fd, text) assert_non_null(strstr(receive(fd), text))

static void a_connection_serves_many_requests(void **state) {
    (void)state;
    start(LONG_US);
    const int fd = connect_and_send("");
    for (int i = 0; i < 3; i++) {
        send_text(fd, "POST /now HTTP/1.1\r\nHost: a\r\nContent-Length: 3\r\n\r\nabc");
        assert_hears(fd, "{\"body\":3}");
    }
}

static void it_still_accepts_after_the_most_clients_disconnect_at_once(void **state) {
    (void)state;
    start(LONG_US);
    int crowd[3 * LIMIT];
    for (size_t i = 0; i < ARRAY_SIZE(crowd); i++)
        crowd[i] = connect_and_send("");
    run_until_idle();
    for (size_t i = 0; i < ARRAY_SIZE(crowd); i++)
        close(crowd[i]);
    run_until_idle();
    assert_hears(connect_and_send(NOW), " 200 ");
}

static void at_the_limit_the_longest_idle_client_is_dropped(void **state) {
    (void)state;
    start(LONG_US);
    int crowd[LIMIT];
    for (int i = 0; i < LIMIT; i++)
        crowd[i] = connect_and_send("");
    run_until_idle();
    send_text(crowd[0], NOW);
    assert_hears(crowd[0], " 200 ");

    assert_hears(connect_and_send(NOW), " 200 ");
    assert_string_equal(receive(crowd[1]), "");
    assert_true(is_quiet_and_open(crowd[0]) && is_quiet_and_open(crowd[2]));
}

static void clients_that_wait_for_us_keep_their_places(void **state) {
    (void)state;
    start(LONG_US);
    int crowd[LIMIT];
    for (int i = 0; i < LIMIT; i++) {
        crowd[i] = connect_and_send(POST_LATER);
        run_until_idle();
    }
    assert_string_equal(receive(connect_and_send(NOW)), "");
    answer_waiting();
    for (int i = 0; i < LIMIT; i++)
        assert_hears(crowd[i], "{\"late\":true}");
}

static void an_idle_client_expires_and_the_loop_sleeps_meanwhile(void **state) {
    (void)state;
    start(SHORT_US);
    const int fd = connect_and_send("");
    run_until_idle();
    assert_uint_in_range(run_loop_for(SHORT_US), 0, 5);
    assert_string_equal(receive(fd), "");
    assert_int_equal(run_loop_for(3 * (int64_t)SHORT_US), 0);
}

static void a_byte_at_a_time_does_not_put_off_the_deadline(void **state) {
    (void)state;
    start(SHORT_US);
    assert_string_equal(receive_while_sending(connect_and_send("GET /now HTTP/1.1\r\nX: "), "x"),
                        "");
    const int fd =
        connect_and_send("POST /now HTTP/1.1\r\nHost: a\r\nContent-Length: 9999\r\n\r\n");
    assert_string_equal(receive_while_sending(fd, "x"), "");
}

static void only_a_command_may_outlast_the_deadline(void **state) {
    (void)state;
    start(3 * (int64_t)SHORT_US);
    const int command = connect_and_send(POST_LATER);
    assert_hears(connect_and_send(GET_LATER), " 503 ");
    assert_true(is_quiet_and_open(command));
    answer_waiting();
    assert_hears(command, "{\"late\":true}");
}

static void a_request_outlives_its_client_and_the_endpoint(void **state) {
    (void)state;
    start(LONG_US);
    const int impatient = connect_and_send(POST_LATER);
    run_until_idle();
    close(impatient);
    run_until_idle();
    answer_waiting();

    const int patient = connect_and_send(POST_LATER);
    run_until_idle();
    endpoint_free(TAKE(rig.endpoint));
    assert_hears(patient, "gpuvetd is stopping");
    assert_int_equal(rig.waiting_count, 1);
}

static void a_body_past_the_limit_is_refused(void **state) {
    (void)state;
    start(LONG_US);
    assert_hears(connect_and_send("POST /now HTTP/1.1\r\nHost: a\r\nContent-Length: 16385\r\n\r\n"),
                 " 413 ");

    char chunk[1100];
    snprintf(chunk, sizeof chunk, "400\r\n%01024d\r\n", 0);
    for (int kib = 16; kib <= 17; kib++) {
        const int fd =
            connect_and_send("POST /now HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n");
        for (int i = 0; i < kib; i++)
            send_text(fd, chunk);
        send_text(fd, "0\r\n\r\n");
        assert_int_equal(strstr(receive(fd), " 200 ") != NULL, kib == 16);
    }
}

static void without_descriptors_it_waits_and_then_accepts(void **state) {
    (void)state;
    start(LONG_US);
    const int fd = connect_and_send(NOW);
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, before.rlim_max});
    const int wakes = run_loop_for(SHORT_US);
    setrlimit(RLIMIT_NOFILE, &before);
    assert_uint_in_range(wakes, 0, 20);
    assert_hears(fd, " 200 ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_connection_serves_many_requests, stop_serving),
        cmocka_unit_test_teardown(it_still_accepts_after_the_most_clients_disconnect_at_once,
                                  stop_serving),
        cmocka_unit_test_teardown(at_the_limit_the_longest_idle_client_is_dropped, stop_serving),
        cmocka_unit_test_teardown(clients_that_wait_for_us_keep_their_places, stop_serving),
        cmocka_unit_test_teardown(an_idle_client_expires_and_the_loop_sleeps_meanwhile,
                                  stop_serving),
        cmocka_unit_test_teardown(a_byte_at_a_time_does_not_put_off_the_deadline, stop_serving),
        cmocka_unit_test_teardown(only_a_command_may_outlast_the_deadline, stop_serving),
        cmocka_unit_test_teardown(a_request_outlives_its_client_and_the_endpoint, stop_serving),
        cmocka_unit_test_teardown(a_body_past_the_limit_is_refused, stop_serving),
        cmocka_unit_test_teardown(without_descriptors_it_waits_and_then_accepts, stop_serving),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
