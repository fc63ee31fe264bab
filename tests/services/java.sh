# shellcheck shell=bash
# packages: default-jdk-headless
# A server on the JVM answers after load.
cat >App.java <<'END'
import com.sun.net.httpserver.HttpServer;
import java.net.*;

public class App {
  public static void main(String[] arguments) throws Exception {
    byte[] body = ("loopback " + NetworkInterface.getByName("lo").isUp()).getBytes();
    HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])), 64);
    server.createContext("/", exchange -> {
      exchange.sendResponseHeaders(200, body.length);
      exchange.getResponseBody().write(body);
      exchange.close();
    });
    server.start();
  }
}
END
javac App.java
serve java -Xmx128m -Dsun.net.httpserver.nodelay=true App "$PORT"
load_http
[[ $(get) == 'loopback true' ]]
stop
