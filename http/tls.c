#include "http/tls.h"

#include <errno.h>
#include <gnutls/x509.h>
#include <unistd.h>

#include "common/log.h"

DEFINE_CLEANUP(gnutls_certificate_credentials_t, gnutls_certificate_free_credentials)

static int load_file(const char *setting, const char *path, gnutls_datum_t *text) {
    if (!path[0])
        return 0;
    errno = 0;
    if (gnutls_load_file(path, text) < 0)
        return log_errno(errno ? -errno : -EIO, "%s: user %u cannot read %s", setting, geteuid(),
                         path);
    return 0;
}

// Checks the PEM files here, because libmicrohttpd would refuse to start without saying why.
static int check_contents(const struct settings *settings, const struct tls *tls) {
    CLEANUP(gnutls_certificate_free_credentialsp) gnutls_certificate_credentials_t trial = NULL;
    if (gnutls_certificate_allocate_credentials(&trial) < 0)
        return log_errno(-ENOMEM, "cannot set up TLS");

    const int result = gnutls_certificate_set_x509_key_mem(trial, &tls->certificate, &tls->key,
                                                           GNUTLS_X509_FMT_PEM);
    if (result < 0) {
        log_error("daemon.tls_certificate (%s) and daemon.tls_key (%s) must be a PEM certificate "
                  "and its unencrypted key: %s",
                  settings->tls_certificate, settings->tls_key, gnutls_strerror(result));
        return -EINVAL;
    }
    if (tls->client_ca.data &&
        gnutls_certificate_set_x509_trust_mem(trial, &tls->client_ca, GNUTLS_X509_FMT_PEM) <= 0) {
        log_error("daemon.tls_client_ca (%s) must hold at least one PEM certificate",
                  settings->tls_client_ca);
        return -EINVAL;
    }
    return 0;
}

int tls_load(const struct settings *settings, struct tls *tls) {
    *tls = (struct tls){0};
    if (!settings->tls_certificate[0] && !settings->tls_key[0] && !settings->tls_client_ca[0])
        return 0;
    if (!settings->tls_certificate[0] || !settings->tls_key[0]) {
        log_error("TLS needs both daemon.tls_certificate and daemon.tls_key");
        return -EINVAL;
    }
    int result = load_file("daemon.tls_certificate", settings->tls_certificate, &tls->certificate);
    if (result >= 0)
        result = load_file("daemon.tls_key", settings->tls_key, &tls->key);
    if (result >= 0)
        result = load_file("daemon.tls_client_ca", settings->tls_client_ca, &tls->client_ca);
    return result < 0 ? result : check_contents(settings, tls);
}

void tls_release(struct tls *tls) {
    gnutls_free(tls->certificate.data);
    gnutls_free(tls->key.data);
    gnutls_free(tls->client_ca.data);
    *tls = (struct tls){0};
}

// Given a CA, libmicrohttpd asks for a certificate and then accepts any, or none.
void tls_require_client_certificate(gnutls_session_t session) {
    static gnutls_typed_vdata_st purpose = {.type = GNUTLS_DT_KEY_PURPOSE_OID,
                                            .data = (unsigned char *)GNUTLS_KP_TLS_WWW_CLIENT};
    gnutls_certificate_server_set_request(session, GNUTLS_CERT_REQUIRE);
    gnutls_session_set_verify_cert2(session, &purpose, 1, 0);
}
