package org.coppice;

/** A failure, in CouchDB's words. */
public final class CoppiceException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final String error;
  private final String reason;

  CoppiceException(String error, String reason, String message) {
    super(error + ": " + message);
    this.error = error;
    this.reason = reason;
  }

  /** Such as "conflict" or "not_found". */
  public String getError() {
    return error;
  }

  public String getReason() {
    return reason;
  }
}
