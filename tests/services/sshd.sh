# shellcheck shell=bash
# packages: openssh-server openssh-client
# OpenSSH, with its sandbox, runs a command for a key that it knows.
mount -t tmpfs tmpfs /run
mkdir /run/sshd
ssh-keygen -qt ed25519 -N '' -f host
ssh-keygen -qt ed25519 -N '' -f user
# With another HOME, the session runs none of root's own start-up files.
serve /usr/sbin/sshd -D -e -f /dev/null -h "$D/host" -p "$PORT" -o ListenAddress=127.0.0.1 -o PidFile=none \
  -o "AuthorizedKeysFile=$D/user.pub" -o StrictModes=no -o LogLevel=ERROR -o "SetEnv=HOME=$D"
log_in() {
  [[ $(ssh -n -F /dev/null -i user -p "$PORT" -o BatchMode=yes -o StrictHostKeyChecking=no \
    -o UserKnownHostsFile=known -o LogLevel=ERROR 127.0.0.1 echo here) == here ]]
}
load_sessions log_in
stop
