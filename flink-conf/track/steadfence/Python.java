package steadfence;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.streaming.api.operators.python.embedded.AbstractEmbeddedPythonFunctionOperator;
import org.apache.flink.util.FlinkRuntimeException;

/**
 * One Python object, in an operator's interpreter. It never names the interpreter's class: `flink run` ships a second
 * copy of that with the job, and the JVM would refuse to link the two.
 */
final class Python {
    private static final AtomicLong MADE = new AtomicLong();

    /** Operators that are chained may share their interpreter's names. */
    private final String own = "worker_" + MADE.incrementAndGet();
    private final Object interpreter;
    private final Method invokeMethod, exec;

    Python(AbstractEmbeddedPythonFunctionOperator<?> operator, byte[] recipe, Object reads, Object metrics) {
        try {
            Field field = AbstractEmbeddedPythonFunctionOperator.class.getDeclaredField("interpreter");
            field.setAccessible(true);
            interpreter = field.get(operator);
            Class<?> kind = field.getType();
            Method set = kind.getMethod("set", String.class, Object.class);
            set.invoke(interpreter, "recipe", recipe);
            set.invoke(interpreter, "reads", reads);
            set.invoke(interpreter, "metrics", metrics);
            exec = kind.getMethod("exec", String.class);
            // Two threads that import numpy at once can each wait for a module that the other has begun.
            synchronized (kind) {
                exec.invoke(interpreter, "import pickle; " + own + " = pickle.loads(recipe).start(reads, metrics)");
            }
            invokeMethod = kind.getMethod("invokeMethod", String.class, String.class, Object[].class);
        } catch (ReflectiveOperationException error) {
            throw new FlinkRuntimeException("Python could not load the operator.", error);
        }
    }

    void close() throws ReflectiveOperationException {
        exec.invoke(interpreter, own + ".close(); del " + own);
    }

    Object call(String method, Object... arguments) {
        try {
            return invokeMethod.invoke(interpreter, own, method, arguments);
        } catch (ReflectiveOperationException error) {
            throw new FlinkRuntimeException("Python failed in " + method + ".", error);
        }
    }
}
