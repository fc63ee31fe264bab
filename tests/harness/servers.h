// The commands that start Debian's servers on a site.
#pragma once

#include "tests/harness/site.h"

namespace tandem::test::servers {

inline Command lighttpd(Site& site) {
  return {"lighttpd", "-D", "-f", site.configure("lighttpd.conf")};
}

inline Command nginx(Site& site, const std::string& config = "nginx.conf") {
  return {"/usr/sbin/nginx", "-e", "stderr", "-c", site.configure(config)};
}

inline Command apache(Site& site, const std::string& mpm = "event") {
  site.define("MPM", mpm);
  return {"/usr/sbin/apache2", "-DFOREGROUND", "-f", site.configure("apache.conf")};
}

inline Command redis(Site& site) { return {"redis-server", site.configure("redis.conf")}; }

inline Command memcached(Site& site) {
  return {"memcached", "-t", "4", "-u", "nobody", "-l", "127.0.0.1", "-p", site.port().text()};
}

}  // namespace tandem::test::servers
