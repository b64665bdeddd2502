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
        <!-- The jar holds all that it needs. -->
        <exclusion>
          <groupId>*</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
