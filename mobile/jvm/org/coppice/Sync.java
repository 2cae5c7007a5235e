package org.coppice;

/** A sync that runs in the background, until it completes or is closed. A negative timeout is no limit. */
public final class Sync extends Handle {
  Sync(long handle) {
    super(handle);
  }

  /** The state, the progress of each direction, and the documents that were refused. */
  public String getStatus() {
    return Native.text(Native.syncStatus(handle));
  }

  /** {@code {"ids", "more"}}: the documents that are still to be pushed. It needs no network. */
  public String pending(int limit) {
    if (limit < 0) throw new IllegalArgumentException("The limit is negative.");
    return Native.text(Native.syncPending(handle, limit));
  }

  /** Waits until it has completed, or if live, has caught up. Throws the sync's own error, or "timeout". */
  public void await(long timeoutMillis) {
    Native.syncWait(handle, timeoutMillis);
  }

  /** Waits until the peer confirms that it holds the document as it is now. Throws the peer's refusal. */
  public void awaitDocument(String id, long timeoutMillis) {
    Native.syncWaitFor(handle, Native.name(id), timeoutMillis);
  }

  /** Sends the refused revisions again, also after it has completed. It does not wait. */
  public void retryRefused() {
    Native.syncRetryRefused(handle);
  }

  /**
   * Removes the local copies of the documents that match a Mango selector, with no tombstone. One that the peer is
   * not known to hold as it is now stays. It needs no network. Gives {@code {"evicted", "kept"}}.
   */
  public String evict(String selector) {
    return Native.text(Native.syncEvict(handle, Native.bytes(selector)));
  }

  /** Copies one document from the peer, whatever the direction and filter. Throws "not_found". */
  public void fetch(String id, long timeoutMillis) {
    Native.syncFetch(handle, Native.name(id), timeoutMillis);
  }

  /** Replaces the options {@code auth} and {@code headers}, and connects again, also after a failure. */
  public void setCredentials(String credentials) {
    Native.syncSetCredentials(handle, Native.bytes(credentials));
  }

  public void suspend() {
    Native.syncSuspend(handle);
  }

  public void resume() {
    Native.syncResume(handle);
  }

  /** The network is back or has changed. */
  public void reconnect() {
    Native.syncReconnect(handle);
  }
}
