package steadfence;

import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.util.List;
import java.util.Properties;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ConfigurationUtils;
import org.apache.flink.configuration.CoreOptions;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;
import org.apache.flink.core.fs.UnsupportedFileSystemSchemeException;
import org.apache.flink.core.plugin.DefaultPluginManager;
import org.apache.flink.core.plugin.PluginDescriptor;

/** Lets a command's own JVM read state from object storage. A cluster loads the plugin from its home. */
public final class Storage {
    /** Under `flink run` and in application mode, the home's plugins are there already. */
    public static boolean isKnown(String url) throws IOException {
        try {
            FileSystem.get(new Path(url).toUri());
            return true;
        } catch (UnsupportedFileSystemSchemeException unknown) {
            return false;
        }
    }

    public static void load(String jar, Properties options) throws IOException {
        Configuration configuration = ConfigurationUtils.createConfiguration(options);
        PluginDescriptor plugin = new PluginDescriptor("s3", new URL[] {new File(jar).toURI().toURL()}, new String[0]);
        String[] shared = CoreOptions.getPluginParentFirstLoaderPatterns(configuration);
        FileSystem.initialize(configuration, new DefaultPluginManager(List.of(plugin), shared));
    }
}
