package org.coppice;

import java.nio.charset.StandardCharsets;

/** Makes the app's callbacks into ones that native code can call. */
final class Callbacks {
  private Callbacks() {}

  /** The text, or null for JSON's null. */
  static String orNull(byte[] json) {
    String text = Native.text(json);
    return text.equals("null") ? null : text;
  }

  static Native.Callback listener(Listener listener) {
    if (listener == null) return null;
    return (json, unused) -> {
      try {
        listener.onNews(Native.text(json));
      } catch (Throwable thrown) {
        Thread.currentThread().getUncaughtExceptionHandler().uncaughtException(
            Thread.currentThread(), thrown);
      }
      return true;
    };
  }

  interface Body {
    void run(byte[] json, long pointer);
  }

  static Body editing(Editor editor) {
    return (json, output) -> {
      String reply = editor.edit(orNull(json));
      if (reply != null) Native.reply(output, Native.bytes(reply));
    };
  }

  static Body mapping(MapFunction function) {
    return (json, output) -> {
      Output emitter = new Output(output);
      try {
        function.map(Native.text(json), emitter);
      } finally {
        emitter.end();
      }
    };
  }

  /** For Coppice's threads, where an exception can only become the reason of an error. */
  static Native.Callback reporting(Body body) {
    return (json, output) -> {
      try {
        body.run(json, output);
        return true;
      } catch (Throwable thrown) {
        Native.fail(output, thrown.toString().getBytes(StandardCharsets.UTF_8));
        return false;
      }
    };
  }

  interface Caller {
    byte[] call(Native.Callback callback);
  }

  /** For a callback on this thread, whose exception reaches the app as it was thrown. */
  static byte[] rethrowing(Body body, Caller caller) {
    Throwable[] thrown = {null};
    try {
      return caller.call((json, pointer) -> {
        try {
          body.run(json, pointer);
        } catch (Throwable failure) {
          thrown[0] = failure;
        }
        return thrown[0] == null;
      });
    } catch (CoppiceException failure) {
      throw Callbacks.<RuntimeException>unchecked(thrown[0] != null ? thrown[0] : failure);
    }
  }

  /** Kotlin throws checked exceptions without declaring them. */
  @SuppressWarnings("unchecked")
  private static <T extends Throwable> T unchecked(Throwable thrown) throws T {
    throw (T) thrown;
  }

  /** The app may keep it, or pass it to another thread, but the pointer dies with the call. */
  private static final class Output implements MapFunction.Emitter {
    private long pointer;

    Output(long pointer) {
      this.pointer = pointer;
    }

    synchronized void end() {
      pointer = 0;
    }

    @Override
    public synchronized void emit(String key, String value) {
      if (pointer == 0) throw new IllegalStateException("The map function has returned.");
      Native.emit(pointer, Native.bytes(key), Native.bytes(value));
    }
  }
}
