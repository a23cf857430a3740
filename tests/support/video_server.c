#include "support/video_server.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "support/test.h"

static bool send_bytes(int client, const char *bytes, size_t size) {
    return send(client, bytes, size, MSG_NOSIGNAL) == (ssize_t)size;
}

static bool send_text(int client, const char *text) {
    return send_bytes(client, text, strlen(text));
}

static void send_frames(VideoServer *server, int client) {
    char part[128];
    snprintf(part, sizeof part,
             "--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %zu\r\n\r\n",
             server->frame_bytes);
    bool ok = send_text(client, "HTTP/1.0 200 OK\r\n"
                                "Content-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n");
    for (int i = 0; ok && i < server->frames_per_connection && !server->is_stopping; i++) {
        ok = send_text(client, part) && send_bytes(client, server->frame, server->frame_bytes) &&
             send_text(client, "\r\n");
        server->frames_sent += ok;
        usleep((useconds_t)server->frame_microseconds);
    }
}

// It asks for the password that a URL has, as cameras do.
static void answer(VideoServer *server, int client) {
    char request[sizeof server->request] = "";
    if (recv(client, request, sizeof request - 1, 0) <= 0)
        return;
    memcpy(server->request, request, sizeof request);
    server->connections++;
    if (strstr(request, "/locked") && !strstr(request, "Authorization: Basic"))
        send_text(client,
                  "HTTP/1.0 401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"a\"\r\n\r\n");
    else if (strstr(request, "/missing"))
        send_text(client, "HTTP/1.0 404 Not Found\r\n\r\n");
    else if (!server->page)
        send_frames(server, client);
    else if (send_text(client, "HTTP/1.0 200 OK\r\n\r\n"))
        send_text(client, server->page);
}

static void *serve(void *context) {
    VideoServer *server = context;
    for (int client; (client = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;
         close(client))
        answer(server, client);
    return NULL;
}

void video_server_start(VideoServer *server) {
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    server->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    CHECK(bind(server->listener, (struct sockaddr *)&address, length) == 0 &&
          listen(server->listener, 4) == 0 &&
          getsockname(server->listener, (struct sockaddr *)&address, &length) == 0);
    server->host = text_of("127.0.0.1:%d", ntohs(address.sin_port));
    if (server->frame_path)
        MUST(server->frame =
                 file_read(server->frame_path, INT32_MAX, &server->frame_bytes, &failure));
    CHECK(pthread_create(&server->thread, NULL, serve, server) == 0);
}

void video_server_stop(VideoServer *server) {
    server->is_stopping = true;
    shutdown(server->listener, SHUT_RDWR);
    pthread_join(server->thread, NULL);
    close(server->listener);
    free(server->frame);
}
