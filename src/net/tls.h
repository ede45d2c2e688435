/* TLS contexts and sessions. TLS 1.2 is the oldest version spoken. */
#ifndef WEIR_NET_TLS_H
#define WEIR_NET_TLS_H

#include <openssl/ssl.h>

#include "base/fault.h"
#include "base/str.h"

SSL_CTX *tls_server_context(const char *cert_file, const char *key_file, struct fault *fault);

/* Trusts the authorities in `ca_file` alone or, if that is NULL, the system's. */
SSL_CTX *tls_client_context(const char *ca_file, struct fault *fault);

/* NULL when out of memory. A client accepts only a certificate for `host`, a name or an address. */
SSL *tls_server_session(SSL_CTX *context);
SSL *tls_client_session(SSL_CTX *context, struct str host, bool offers_http2);

/* Whether a finished handshake has agreed on HTTP/2. */
bool tls_chose_http2(const SSL *session);

/* Why the last call on `session`, which may be NULL, failed. It clears this thread's queue of errors. */
const char *tls_failure(const SSL *session);

#endif
