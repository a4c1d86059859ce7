// A WebSocket echo server that is quicker than any contender, so that the client is what is measured.
// It trusts its clients, and offers no extension.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/evp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

struct buffer {
  unsigned char *bytes;
  size_t start, end, capacity;
};

struct client {
  int socket, is_open, is_blocked;
  struct buffer input, output;
};

static unsigned char *room(struct buffer *buffer, size_t count) {
  if (buffer->start == buffer->end) buffer->start = buffer->end = 0;
  if (buffer->end + count > buffer->capacity && buffer->start > 0) {
    memmove(buffer->bytes, buffer->bytes + buffer->start, buffer->end -= buffer->start);
    buffer->start = 0;
  }
  if (buffer->end + count > buffer->capacity) buffer->bytes = realloc(buffer->bytes, buffer->capacity = 4 * (buffer->end + count));
  return buffer->bytes + buffer->end;
}

static void accept_opening(struct client *client) {
  char *head = (char *)client->input.bytes, text[64];
  unsigned char digest[20], answer[32];
  *room(&client->input, 1) = 0;
  char *end = strstr(head, "\r\n\r\n"), *key = strcasestr(head, "Sec-WebSocket-Key: ");
  if (!end || !key) return;
  EVP_Digest(text, sprintf(text, "%.24s258EAFA5-E914-47DA-95CA-C5AB0DC85B11", key + 19), digest, NULL, EVP_sha1(), NULL);
  EVP_EncodeBlock(answer, digest, sizeof digest);
  client->output.end += sprintf((char *)room(&client->output, 256),
      "HTTP/1.1 101 \r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: %s\r\n\r\n", answer);
  client->input.start = end + 4 - head;
  client->is_open = 1;
}

// Returns whether a whole frame was there.
static int echo_frame(struct client *client) {
  unsigned char *frame = client->input.bytes + client->input.start;
  size_t available = client->input.end - client->input.start;
  if (available < 2) return 0;
  size_t length = frame[1] & 127, head = length == 127 ? 10 : length == 126 ? 4 : 2;
  if (available < head + 4) return 0;
  if (head > 2) length = 0;
  for (size_t index = 2; index < head; index++) length = length << 8 | frame[index];
  if (available < head + 4 + length) return 0;
  unsigned char *echo = room(&client->output, head + length + 4);
  memcpy(echo, frame, head);
  if (echo[0] == 0x89) echo[0] = 0x8A;
  echo[1] &= 127;
  uint32_t mask, word;
  memcpy(&mask, frame + head, 4);
  for (size_t index = 0; index < length; index += 4) {
    memcpy(&word, frame + head + 4 + index, 4);
    word ^= mask;
    memcpy(echo + head + index, &word, 4);
  }
  client->output.end += head + length;
  client->input.start += head + 4 + length;
  return 1;
}

// Returns whether the client is still there.
static int serve(struct client *client, int poller) {
  size_t wanted = client->is_open ? 1 << 18 : 1024;
  ssize_t count = read(client->socket, room(&client->input, wanted + 4), wanted);
  if (count == 0 || (count < 0 && errno != EAGAIN)) return 0;
  if (count > 0) client->input.end += count;
  if (!client->is_open) accept_opening(client);
  while (client->is_open && echo_frame(client)) {}
  struct buffer *output = &client->output;
  count = send(client->socket, output->bytes + output->start, output->end - output->start, MSG_NOSIGNAL);
  if (count > 0) output->start += count;
  if (client->is_blocked == (output->start < output->end)) return 1;
  client->is_blocked = !client->is_blocked;
  struct epoll_event event = {EPOLLIN | (client->is_blocked ? EPOLLOUT : 0), {.ptr = client}};
  return epoll_ctl(poller, EPOLL_CTL_MOD, client->socket, &event) == 0;
}

int main(int argc, char **argv) {
  int listener = socket(AF_INET, SOCK_STREAM, 0), poller = epoll_create1(0), one = 1;
  struct sockaddr_in address = {AF_INET, htons(argc == 2 ? atoi(argv[1]) : 0), {htonl(INADDR_LOOPBACK)}};
  setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &one, sizeof one);
  if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 8192)) return perror("listen"), 1;
  struct epoll_event events[256] = {{EPOLLIN, {.ptr = NULL}}};
  epoll_ctl(poller, EPOLL_CTL_ADD, listener, events);
  for (;;) {
    for (int index = epoll_wait(poller, events, 256, -1) - 1; index >= 0; index--) {
      struct client *client = events[index].data.ptr;
      if (!client) {
        client = calloc(1, sizeof *client);
        client->socket = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
        epoll_ctl(poller, EPOLL_CTL_ADD, client->socket, &(struct epoll_event){EPOLLIN, {.ptr = client}});
      } else if (!serve(client, poller)) {
        close(client->socket);
        free(client->input.bytes);
        free(client->output.bytes);
        free(client);
      }
    }
  }
}
