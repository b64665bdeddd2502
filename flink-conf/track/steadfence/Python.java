package steadfence;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import org.apache.flink.streaming.api.operators.python.embedded.AbstractEmbeddedPythonFunctionOperator;
import org.apache.flink.util.FlinkRuntimeException;

/**
 * One Python object, in an operator's interpreter. It never names the interpreter's class: `flink run` ships a second
 * copy of that with the job, and the JVM would refuse to link the two.
 */
final class Python {
    private final Object interpreter;
    private final Method invokeMethod;

    Python(AbstractEmbeddedPythonFunctionOperator<?> operator, byte[] pickled) {
        try {
            Field field = AbstractEmbeddedPythonFunctionOperator.class.getDeclaredField("interpreter");
            field.setAccessible(true);
            interpreter = field.get(operator);
            Class<?> kind = field.getType();
            kind.getMethod("set", String.class, Object.class).invoke(interpreter, "pickled", pickled);
            kind.getMethod("exec", String.class).invoke(interpreter, "import pickle; own = pickle.loads(pickled)");
            invokeMethod = kind.getMethod("invokeMethod", String.class, String.class, Object[].class);
        } catch (ReflectiveOperationException error) {
            throw new FlinkRuntimeException("Python could not load the operator.", error);
        }
    }

    Object call(String method, Object... arguments) {
        try {
            return invokeMethod.invoke(interpreter, "own", method, arguments);
        } catch (ReflectiveOperationException error) {
            throw new FlinkRuntimeException("Python failed in " + method + ".", error);
        }
    }
}
