#include "api/petition.h"

#include <stdlib.h>

static struct petition *petition_of(struct chore *chore) {
    return CONTAINER_OF(chore, struct petition, chore);
}

void petition_free(struct petition *petition) {
    if (petition->client)
        petition->client->petition = NULL;
    inquiry_fini(&petition->inquiry);
    buf_release(&petition->body);
    free(petition);
}

void petition_refuse(struct petition *petition, const struct fault *fault) {
    struct client *client = petition->client;
    if (client && petition->inquiry.is_open) {
        exchange_cut(&client->exchange);
    } else if (client) {
        buf_append(client_start_fault(client, fault), buf_str(&petition->inquiry.headers));
        client_send_fault(client, fault);
    }
    petition_free(petition);
}

static bool on_run(struct chore *chore, struct keeper *keeper, struct fault *fault) {
    struct inquiry *inquiry = &petition_of(chore)->inquiry;
    inquiry->keeper = keeper;
    inquiry->out.quota = inquiry->gateway->site.replies;
    if (!petition_of(chore)->answer(inquiry, fault))
        return false;
    if (petition_of(chore)->is_admins_change)
        inquiry_record(inquiry);
    return !(inquiry->out.failure || inquiry->headers.failure) ||
           FAIL(fault, FAULT_OVERLOADED, "Weir is buffering as many replies as it may. Try again shortly.");
}

static void start_answer(struct petition *petition, struct str type) {
    struct buf *head = client_answer(petition->client, petition->inquiry.status, type);
    buf_append(head, STR("cache-control: no-store\r\nx-content-type-options: nosniff\r\n"));
    buf_append(head, buf_str(&petition->inquiry.headers));
}

static void ask_again(struct petition *petition) {
    struct station *station = client_station(petition->client);
    petition->chore.patient_until_ms =
        station_now_ms(station) + station_view(station)->config->server.heartbeat_interval_ms;
    crew_send(petition->chore.crew, &petition->chore);
}

/* A stream that has nothing to say while Weir stops is cut, so that its reader knows to come back. */
static void send_page(struct petition *petition) {
    struct inquiry *inquiry = &petition->inquiry;
    struct exchange *exchange = &petition->client->exchange;
    if (!inquiry->is_open) {
        buf_append(&inquiry->headers, STR("x-accel-buffering: no\r\n")); /* for nginx */
        start_answer(petition, inquiry->stream_type);
        exchange_stream(exchange);
        inquiry->is_open = true;
    }
    bool is_silent = inquiry->has_more && !inquiry->out.len;
    bool keeps_up = exchange_write(exchange, is_silent ? STR(": keep-alive\n\n") : buf_str(&inquiry->out));
    buf_release(&inquiry->out);
    if (!inquiry->has_more || (is_silent && inquiry->keeper->is_draining)) {
        (inquiry->has_more ? exchange_cut : exchange_finish)(exchange);
        petition_free(petition);
    } else if (!(petition->is_idle = !keeps_up)) {
        ask_again(petition);
    }
}

static void on_done(struct chore *chore) {
    struct petition *petition = petition_of(chore);
    struct inquiry *inquiry = &petition->inquiry;
    if (!chore->ok || !petition->client) {
        petition_refuse(petition, &chore->fault);
    } else if (inquiry->stream_type.len && !petition->client->exchange.head_only) {
        send_page(petition);
    } else {
        start_answer(petition, inquiry->stream_type.len ? inquiry->stream_type : STR("application/json"));
        exchange_send(&petition->client->exchange, buf_str(&inquiry->out));
        petition_free(petition);
    }
}

void *petition_new(struct client *client, size_t size, struct fault *fault) {
    const struct http_reader *request = &client->exchange.request;
    struct str last_event = str_trim(http_header(request, STR("last-event-id")));
    struct petition *petition = calloc(1, size);
    if (!petition) {
        (void)FAIL_NO_MEMORY(fault);
        return NULL;
    }
    struct inquiry *inquiry = &petition->inquiry;
    petition->chore.run = on_run;
    petition->chore.done = on_done;
    petition->chore.crew = client_crew(client);
    petition->chore.project = client->key;
    petition->client = client;
    petition->is_admins_change =
        !client->key && client->route->method != HTTP_GET && client->route->permission == ANY_KEY;
    petition->body = buf_take(&client->exchange.body);
    client->petition = petition;
    *inquiry = (struct inquiry){.gateway = client_station(client)->gateway,
                                .key = client->key,
                                .is_operators = client->exchange.is_operator,
                                .cursor = -1,
                                .is_anonymous = client->is_anonymous};
    if (inquiry_init(inquiry, client->route, http_target(request), STR(""), fault) &&
        (!last_event.len || str_to_count(last_event, &inquiry->cursor) ||
         FAIL(fault, FAULT_BAD_REQUEST, "Last-Event-ID must be the number of an event.")))
        return petition;
    petition_free(petition);
    return NULL;
}

void petition_send(struct petition *petition, answerer *answer) {
    petition->answer = answer;
    crew_send(petition->chore.crew, &petition->chore);
}

bool petition_start(struct client *client, struct fault *fault) {
    struct petition *petition = petition_new(client, sizeof *petition, fault);
    if (petition)
        petition_send(petition, client->route->answer);
    return petition;
}

void petition_resume(struct petition *petition) {
    if (petition->is_idle)
        ask_again(petition);
    petition->is_idle = false;
}

void petition_abandon(struct petition *petition) {
    petition->client->petition = NULL;
    petition->client = NULL;
    petition->chore.is_abandoned = true;
    if (petition->is_idle)
        petition_free(petition);
}
