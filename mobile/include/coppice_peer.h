/* Serving other devices from inside an app, so that they sync with no server between them. This needs
 * libcoppice_peer, which has all of coppice.h too: link it in place of libcoppice. */
#ifndef COPPICE_PEER_H
#define COPPICE_PEER_H

#include "coppice.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct coppice_server coppice_server; /* NOLINT(readability-identifier-naming) */

/* Serves the whole data folder that `db` is in, over CouchDB's HTTP API, until it is closed. Options:
 * username and password (the admin, required), host ("127.0.0.1"), port (any free one), config_file. */
COPPICE_API coppice_server* coppice_serve(coppice_db* db, const char* options, coppice_error** error);
/* {"url", "tls_url"}: where peers find the database. */
COPPICE_API char* coppice_server_info(coppice_server* server, coppice_error** error);

#ifdef __cplusplus
}
#endif

#endif
