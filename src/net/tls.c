#include "net/tls.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdio.h>

const char *tls_failure(const SSL *session) {
    unsigned long error = ERR_get_error();
    ERR_clear_error();
    if (session && SSL_get_verify_result(session) != X509_V_OK)
        return X509_verify_cert_error_string(SSL_get_verify_result(session));
    if (ERR_SYSTEM_ERROR(error))
        return strerror(ERR_GET_REASON(error));
    const char *reason = ERR_reason_error_string(error);
    return reason ? reason : "the connection closed";
}

static SSL_CTX *new_context(const SSL_METHOD *method) {
    SSL_CTX *context = SSL_CTX_new(method);
    if (!context)
        return NULL;
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    /* HTTP's framing and the dialects' closing events show a cut, so a bare TCP close needn't be an error. */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_read_ahead(context, 1);
    return context;
}

static SSL_CTX *unusable(SSL_CTX *context, const char *file, struct fault *fault) {
    fault_set(fault, FAULT_SETUP, NULL, "cannot use %s: %s", file, tls_failure(NULL));
    SSL_CTX_free(context);
    return NULL;
}

SSL_CTX *tls_server_context(const char *cert_file, const char *key_file, struct fault *fault) {
    SSL_CTX *context = new_context(TLS_server_method());
    if (!context || !SSL_CTX_use_certificate_chain_file(context, cert_file))
        return unusable(context, cert_file, fault);
    if (!SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM) ||
        !SSL_CTX_check_private_key(context))
        return unusable(context, key_file, fault);
    return context;
}

SSL_CTX *tls_client_context(const char *ca_file, struct fault *fault) {
    SSL_CTX *context = new_context(TLS_client_method());
    if (!context ||
        !(ca_file ? SSL_CTX_load_verify_file(context, ca_file) : SSL_CTX_set_default_verify_paths(context)))
        return unusable(context, ca_file ? ca_file : "the system's certificate authorities", fault);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    return context;
}

SSL *tls_server_session(SSL_CTX *context) {
    SSL *session = SSL_new(context);
    if (session)
        SSL_set_accept_state(session);
    return session;
}

SSL *tls_client_session(SSL_CTX *context, struct str host, bool offers_http2) {
    static const unsigned char protocols[] = "\2h2\10http/1.1"; /* each behind its length */
    char name[256];
    snprintf(name, sizeof name, "%.*s", (int)host.len, host.at);
    SSL *session = SSL_new(context);
    if (!session)
        return NULL;
    SSL_set_connect_state(session);
    SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);

    /* SNI carries names, never addresses. */
    bool named = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), name) ||
                 (SSL_set1_host(session, name) && SSL_set_tlsext_host_name(session, name));
    if (named && (!offers_http2 || SSL_set_alpn_protos(session, protocols, sizeof protocols - 1) == 0))
        return session;
    SSL_free(session);
    return NULL;
}

bool tls_chose_http2(const SSL *session) {
    const unsigned char *name;
    unsigned len;
    SSL_get0_alpn_selected(session, &name, &len);
    return str_equal((struct str){(const char *)name, len}, STR("h2"));
}
