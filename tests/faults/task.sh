# A fault run's task. It counts aloud, and tells a file that no server touches how far it has come.
# Arguments: the folder of those files, blocks, numbers in a block, the exit code, and whether to leave a daemon.
exec 2>/dev/null
witness() { echo "$ROTA_ATTEMPT $ROTA_ROLE-$ROTA_INDEX $2" >>"$1/$ROTA_JOB_ID"; }

witness "$1" started
echo $$ >"$ROTA_OUTPUT_DIR/../pid"
[ "$5" = 0 ] || setsid sleep 3600 >/dev/null &
echo "::value rows=7" || exit
for ((last = $3; last <= $2 * $3; last += $3)); do
    seq $((last - $3 + 1)) $last || exit
    witness "$1" $last
    [ "$2" = 1 ] || sleep 0.2
done
echo "$ROTA_JOB_ID" >"$ROTA_OUTPUT_DIR/$ROTA_ROLE-$ROTA_INDEX" || exit
witness "$1" finished
exit "$4"
