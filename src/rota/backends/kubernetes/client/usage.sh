# Prints what a task's container has used: CPU ticks, KiB of memory, bytes sent, whether a process can run now,
# and two figures for each GPU.
ticks=0 memory=0 sent=0 runnable=0
for process in /proc/[0-9]*; do
    [ "$process" != /proc/$$ ] || continue
    stat=
    { while IFS= read -r line; do stat=$stat$line; done <"$process/stat"; } 2>/dev/null
    [ -n "$stat" ] || continue
    set -- ${stat##*\) }
    [ "$1" != R ] || runnable=1
    ticks=$((ticks + ${12} + ${13} + ${14} + ${15}))
    for size in $(sed -n -E 's/^Pss_(Anon|Shmem): *([0-9]+).*/\2/p' "$process/smaps_rollup" 2>/dev/null); do
        memory=$((memory + size))
    done
done
# What comes through Rota's server, such as a page that only polls, arrives on the loopback.
while IFS=: read -r name counts; do
    set -- $counts
    [ $# -lt 9 ] || [ "${name##* }" = lo ] || sent=$((sent + $9))
done </proc/net/dev || exit
echo "$ticks $memory $sent $runnable"
nvidia-smi --query-gpu=utilization.gpu,memory.used --format=csv,noheader,nounits 2>/dev/null
exit 0
