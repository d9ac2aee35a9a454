package muster.spark;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;

/** Reaches Spark by name, so that one jar serves every Spark and Scala version, and the build needs neither. */
final class Spark {
  private Spark() {}

  static Class<?> type(String name) throws ClassNotFoundException {
    return Class.forName(name);
  }

  /** Calls a public method, or a static one if the target is a class. Overloads must differ in length. */
  static Object call(Object target, String name, Object... arguments) throws Exception {
    Class<?> type = target instanceof Class ? (Class<?>) target : target.getClass();
    for (Method method : type.getMethods()) {
      if (!method.getName().equals(name) || method.getParameterCount() != arguments.length) continue;
      try {
        return method.invoke(target, arguments);
      } catch (InvocationTargetException thrown) {
        throw thrown.getCause() instanceof Exception ? (Exception) thrown.getCause() : thrown;
      }
    }
    throw new NoSuchMethodException(type.getName() + "." + name);
  }
}
