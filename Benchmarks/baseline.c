// The limit: a plain client on curl_multi_socket_action and epoll, with no timeouts, parsing or validation.
// It takes the same arguments and prints the same figures as the other contenders.
#include <curl/curl.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

struct lane {
  CURL *easy;
  double start;
  long received;
  struct curl_slist *headers;
};

static CURLM *multi;
static CURLSH *sessions;
static int poller, output = -1;
static long expected_bytes;
static double timer_due = -1;
// Set for the real call.
static const char *items_url;

static void fail(const char *message) {
  fprintf(stderr, "baseline: %s\n", message);
  exit(1);
}

static double microseconds(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

static double peak_megabytes(void) {
  char line[256];
  double kilobytes = 0;
  FILE *status = fopen("/proc/self/status", "r");
  while (status && fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %lf", &kilobytes);
  if (status) fclose(status);
  return kilobytes / 1024;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *lane) {
  ((struct lane *)lane)->received += count * size;
  return output < 0 ? count : (size_t)write(output, bytes, count);
}

static int on_socket(CURL *easy, curl_socket_t socket, int what, void *context, void *is_known) {
  struct epoll_event event = {(what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0), {.fd = socket}};
  epoll_ctl(poller, what == CURL_POLL_REMOVE ? EPOLL_CTL_DEL : is_known ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, socket, &event);
  if (what != CURL_POLL_REMOVE) curl_multi_assign(multi, socket, &poller);
  return 0;
}

static int on_timer(CURLM *handle, long milliseconds, void *context) {
  timer_due = milliseconds < 0 ? -1 : microseconds(CLOCK_MONOTONIC) + milliseconds * 1e3;
  return 0;
}

// The real call, without encoding or decoding JSON.
static void describe_call(struct lane *lane) {
  static long id;
  char text[256];
  snprintf(text, sizeof text, "%s/%ld?view=full", items_url, ++id);
  curl_easy_setopt(lane->easy, CURLOPT_URL, text);
  snprintf(text, sizeof text, "X-Request-ID: %ld", id);
  const char *lines[] = {text, "Accept: application/json", "Content-Type: application/json",
                         "Authorization: Bearer 0123456789abcdef0123456789abcdef"};
  curl_slist_free_all(lane->headers);
  lane->headers = NULL;
  for (int index = 0; index < 4; index++) lane->headers = curl_slist_append(lane->headers, lines[index]);
  curl_easy_setopt(lane->easy, CURLOPT_HTTPHEADER, lane->headers);
  snprintf(text, sizeof text, "{\"id\":%ld,\"name\":\"Widget\",\"quantity\":3}", id);
  curl_easy_setopt(lane->easy, CURLOPT_COPYPOSTFIELDS, text);
  curl_easy_setopt(lane->easy, CURLOPT_TIMEOUT_MS, 5000L);
}

static void submit(struct lane *lane) {
  lane->start = microseconds(CLOCK_MONOTONIC);
  if (items_url) describe_call(lane);
  lane->received = 0;
  curl_multi_add_handle(multi, lane->easy);
}

static void drive(void) {
  struct epoll_event events[256];
  int running;
  double wait = timer_due - microseconds(CLOCK_MONOTONIC);
  int count = epoll_wait(poller, events, 256, timer_due < 0 ? -1 : wait <= 0 ? 0 : (int)(wait / 1e3) + 1);
  for (int index = 0; index < count; index++) {
    int mask = (events[index].events & ~EPOLLOUT ? CURL_CSELECT_IN : 0) | (events[index].events & EPOLLOUT ? CURL_CSELECT_OUT : 0);
    curl_multi_socket_action(multi, events[index].data.fd, mask, &running);
  }
  if (timer_due >= 0 && timer_due <= microseconds(CLOCK_MONOTONIC)) {
    timer_due = -1;
    curl_multi_socket_action(multi, CURL_SOCKET_TIMEOUT, 0, &running);
  }
}

static void run(struct lane *lanes, long concurrency, long count, double *latencies) {
  long submitted = 0, finished = 0, status;
  while (submitted < concurrency && submitted < count) submit(&lanes[submitted++]);
  while (finished < count) {
    drive();
    int left;
    for (CURLMsg *message; (message = curl_multi_info_read(multi, &left));) {
      char *owner;
      if (message->data.result) fail(curl_easy_strerror(message->data.result));
      curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
      struct lane *lane = (struct lane *)owner;
      curl_easy_getinfo(lane->easy, CURLINFO_RESPONSE_CODE, &status);
      if (status != 200 || lane->received != expected_bytes) fail("wrong status or length");
      latencies[finished++] = microseconds(CLOCK_MONOTONIC) - lane->start;
      curl_multi_remove_handle(multi, lane->easy);
      if (submitted++ < count) submit(lane);
    }
  }
}

static CURL *make_handle(const char *work, const char *url, const char *authority, struct lane *lane) {
  CURL *easy = curl_easy_init();
  long is_http2 = !strcmp(work, "get-h2");
  int resumes = !strcmp(work, "get-resumed") || !strcmp(work, "get-surge");
  curl_easy_setopt(easy, CURLOPT_URL, url);
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_PROXY, "");
  curl_easy_setopt(easy, CURLOPT_CAINFO, authority);
  curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);  // Keeps the CA store cached.
  curl_easy_setopt(easy, CURLOPT_SSL_EC_CURVES, "X25519");
  curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)(is_http2 ? CURL_HTTP_VERSION_2TLS : CURL_HTTP_VERSION_1_1));
  curl_easy_setopt(easy, CURLOPT_PIPEWAIT, is_http2);
  curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, (long)(!strcmp(work, "get-fresh") || resumes));
  if (resumes) curl_easy_setopt(easy, CURLOPT_SHARE, sessions);
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, lane);
  curl_easy_setopt(easy, CURLOPT_PRIVATE, lane);
  if (output >= 0) curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, 256L << 10);
  return easy;
}

static int compare(const void *left, const void *right) {
  return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

int main(int argc, char **argv) {
  if (argc != 8) fail("usage: WORK URL COUNT CONCURRENCY BYTES CA_FILE DESTINATION");
  int is_download = !strcmp(argv[1], "download");
  if (!strncmp(argv[1], "call", 4)) items_url = argv[2];
  if (!is_download && !items_url && strncmp(argv[1], "get", 3)) return 3;
  if (!strcmp(argv[1], "get-first") || !strcmp(argv[1], "get-quiet")) return 3;
  int is_surge = !strcmp(argv[1], "get-surge");
  long count = atol(argv[3]), concurrency = atol(argv[4]);
  expected_bytes = atol(argv[5]);
  if (is_download && (output = open(argv[7], O_WRONLY | O_CREAT | O_TRUNC, 0600)) < 0) fail("cannot open the destination");
  poller = epoll_create1(0);
  multi = curl_multi_init();
  sessions = curl_share_init();
  curl_share_setopt(sessions, CURLSHOPT_SHARE, CURL_LOCK_DATA_SSL_SESSION);
  curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_socket);
  curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, on_timer);
  curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, concurrency);
  struct lane *lanes = calloc(concurrency, sizeof *lanes);
  double *latencies = calloc(count, sizeof *latencies);
  for (long index = 0; index < concurrency; index++) lanes[index].easy = make_handle(argv[1], argv[2], argv[6], &lanes[index]);

  run(lanes, concurrency, is_surge ? 1 : count / 10, latencies);
  double peak = peak_megabytes(), cpu = microseconds(CLOCK_PROCESS_CPUTIME_ID), start = microseconds(CLOCK_MONOTONIC);
  run(lanes, concurrency, count, latencies);
  if (is_download && fsync(output)) fail("cannot sync");
  double elapsed = microseconds(CLOCK_MONOTONIC) - start;
  cpu = microseconds(CLOCK_PROCESS_CPUTIME_ID) - cpu;
  qsort(latencies, count, sizeof *latencies, compare);
  printf("%.2f %.2f %.2f %.2f %.2f %.2f\n", (is_download ? expected_bytes / 1048576.0 : count) / elapsed * 1e6, cpu / count,
         latencies[count / 2], latencies[count * 99 / 100], peak_megabytes(), peak_megabytes() - peak);
}
