# The first process of a container in an operator's object. It runs the command with its output masked.
# Arguments: the container's name, and the command. Variables start with rota_, as in task.sh.
rota_pipe=/rota/pipe/$1 rota_path=$PATH rota_leader= rota_early=
shift
PATH=$PATH:/usr/bin:/bin

rota_pass_on() { if [ -n "$rota_leader" ]; then kill -s "$1" $rota_leader 2>/dev/null; else rota_early=$1; fi; }
for rota_signal in TERM INT HUP QUIT USR1 USR2; do trap "rota_pass_on $rota_signal" $rota_signal; done

if ! /bin/sh /rota-mask/mask /rota-mask check; then
    echo "rota: the image needs GNU sed or BusyBox's awk, to keep the job's secrets out of its log"
    exit 126
fi
rm -f "$rota_pipe" && mkfifo "$rota_pipe" || exit 126
/bin/sh /rota-mask/mask /rota-mask <"$rota_pipe" &
rota_masker=$!
exec 3>"$rota_pipe"

if env --default-signal=INT,QUIT /bin/sh -c : 2>/dev/null; then
    set -- "$(command -v env)" --default-signal=INT,QUIT /bin/sh -c 'exec "$@"' rota "$@"
fi
(PATH=$rota_path && exec "$@") >&3 2>&3 3>&- &
rota_leader=$!
exec 3>&-
[ -z "$rota_early" ] || rota_pass_on $rota_early
# A signal interrupts the wait, and the next wait still gives the command's own code.
while wait $rota_leader 2>/dev/null; rota_code=$?; kill -0 $rota_leader 2>/dev/null; do :; done
[ $rota_code -le 128 ] || { wait $rota_leader 2>/dev/null; rota_again=$?; [ $rota_again = 127 ] || rota_code=$rota_again; }

# What the command left running would keep the pipe open, and ends with the container in any case.
for rota_file in /proc/[0-9]*/fd/[12]; do
    rota_pid=${rota_file#/proc/}
    [ "$rota_file" -ef "$rota_pipe" ] && rota_left="$rota_left ${rota_pid%%/*}"
done
rota_naps=0
while kill -0 $rota_masker 2>/dev/null && [ $((rota_naps += 1)) -lt 200 ]; do
    [ $rota_naps != 20 ] || kill -KILL $rota_left 2>/dev/null
    sleep 0.05 2>/dev/null || { sleep 1; rota_naps=$((rota_naps + 18)); }
done
exit $rota_code
