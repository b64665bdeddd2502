<!-- Flink's plugin for checkpoints and savepoints on S3. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>steadfence</groupId>
  <artifactId>s3-plugin</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.flink</groupId>
      <artifactId>flink-s3-fs-presto</artifactId>
      <version>2.2.0</version>
      <exclusions>
        <!-- The jar holds all that it needs. -->
        <exclusion>
          <groupId>*</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
