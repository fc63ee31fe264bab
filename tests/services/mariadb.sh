# shellcheck shell=bash disable=SC2154
# packages: mariadb-server
# MariaDB stores and sums rows.
chown mysql .
mariadb-install-db --no-defaults --datadir="$D/data" --user=mysql --skip-test-db --skip-name-resolve >install.txt 2>&1
serve /usr/sbin/mariadbd --no-defaults --datadir="$D/data" --user=mysql --bind-address=127.0.0.1 --port="$PORT" \
  --socket="$D/socket" --skip-grant-tables --skip-name-resolve --log-error="$D/data/log"
client=(--no-defaults -h 127.0.0.1 -P "$PORT")
[[ $(mariadb "${client[@]}" -NBe 'create database d; use d; create table t(n int primary key);
  insert into t select seq from seq_1_to_10000; select sum(n) from t') == 50005000 ]]
queries=$((seconds * 4000))
mariadb-slap "${client[@]}" --create-schema d -c 4 --number-of-queries $queries \
  -q 'select sum(n) from t where n < 100' >load.txt
report_rate "$(awk "/Average number of seconds/ { print $queries / \$9 }" load.txt)"
stop
