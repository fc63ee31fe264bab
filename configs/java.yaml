# tandem run -c configs/java.yaml -- java -jar app.jar
#
# The JVM's heap, and the code that it generates, lie alike in all replicas.
version: 1
# Only code lies differently, so an attack that needs no address of code is not caught.
layout: code
ready: listening
