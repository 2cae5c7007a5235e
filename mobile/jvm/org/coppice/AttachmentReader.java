package org.coppice;

import java.io.IOException;
import java.io.InputStream;

final class AttachmentReader extends InputStream {
  private final long handle;

  AttachmentReader(long handle) {
    this.handle = handle;
  }

  @Override
  public int read() throws IOException {
    byte[] one = new byte[1];
    return read(one, 0, 1) < 0 ? -1 : one[0] & 0xFF;
  }

  @Override
  public int read(byte[] buffer, int offset, int length) throws IOException {
    if (offset < 0 || length < 0 || length > buffer.length - offset) throw new IndexOutOfBoundsException();
    if (length == 0) return 0;
    try {
      int count = Native.read(handle, buffer, offset, length);
      return count == 0 ? -1 : count;
    } catch (CoppiceException failure) {
      throw new IOException(failure);
    }
  }

  @Override
  public void close() {
    Native.close(handle);
  }
}
