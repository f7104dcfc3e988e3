// TLS for the TCP listener, and the check of client certificates.
#pragma once

#include <gnutls/gnutls.h>

#include "monitor/settings.h"

// PEM text, as libmicrohttpd takes it. `data` is NULL for what the settings do not name.
struct tls {
    gnutls_datum_t certificate;
    gnutls_datum_t key;
    gnutls_datum_t client_ca;
};

// Reads and checks the files. Logs its own failures; `tls` must be released either way.
int tls_load(const struct settings *settings, struct tls *tls);
void tls_release(struct tls *tls);

// Makes the handshake fail unless the client shows a certificate that the CA signed for a client.
void tls_require_client_certificate(gnutls_session_t session);
