// The methods of org.coppice.Native that only libcoppice_peer has.
#include "mobile/include/coppice_peer.h"
#include "mobile/jvm/bridge.hpp"

using namespace coppice::jvm;

COPPICE_NATIVE(jlong, serve)(JNIEnv* env, jclass, jlong db, jbyteArray options) {
  return call(env, coppice_serve, db, options);
}
COPPICE_NATIVE(jbyteArray, serverInfo)(JNIEnv* env, jclass, jlong server) {
  return call(env, coppice_server_info, server);
}
