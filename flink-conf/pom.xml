<!-- The JVM dependencies that ship with the live job. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>steadfence</groupId>
  <artifactId>job-dependencies</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.flink</groupId>
      <artifactId>flink-sql-connector-kafka</artifactId>
      <version>5.0.0-2.2</version>
      <exclusions>
        <!-- The jar holds Kafka's client. -->
        <exclusion>
          <groupId>*</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <!-- Kafka's client needs a library for each compression. Java has gzip, and Flink has snappy and lz4.
           This is the version that the connector's client, 4.2.0, names in its own pom. -->
      <groupId>com.github.luben</groupId>
      <artifactId>zstd-jni</artifactId>
      <version>1.5.6-10</version>
    </dependency>
  </dependencies>
</project>
