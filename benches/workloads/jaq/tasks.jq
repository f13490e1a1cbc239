# Makes records, queries them, and prints a checksum of the answers.
def records($cities; $count): [range($count) | {
  id: .,
  city: $cities[. * 7 % ($cities | length)],
  price: (. * 7919 % 1000 / 10),
  tags: [range(. % 4) as $n | "tag\($n * . % 17)"],
  buyer: {name: "user \(. * 31 % 997)", active: (. % 3 != 0)}
}];
def totals: group_by(.city) | map({city: .[0].city, sum: (map(.price) | add), count: length});
def tag_counts: reduce (.[].tags[]) as $tag ({}; .[$tag] += 1);
def renamed: map(with_entries(.key |= ascii_upcase));
def active: map(select(.buyer.active and .price > 20) | .buyer.name | split(" ")[1] | tonumber) | unique;
def steps: [limit(200; recurse(if . % 2 == 0 then . / 2 | floor else 3 * . + 1 end; . > 1))] | length;

($ARGS.positional[1] | tonumber) as $size | $ARGS.positional[0] as $work
| [range($size) as $round
   | if $work == "train" then
       records(["Oslo", "Lima", "Pune"]; 900 + $round) | [totals, tag_counts, active, (renamed | tojson | fromjson | length)]
     elif $work == "eval" then
       records(["Kyiv", "Accra", "Quito", "Perth", "Turin"]; 700 + $round)
       | [totals, (sort_by(.price) | .[:9]), (map(.price += 1) | tag_counts), active, (tojson | fromjson | renamed | length)]
     else
       [[range(1; 150) | . + $round | steps], ([range(300) | "a\(.)b" | sub("[0-9]+"; "x") | @base64] | unique)]
     end]
| tojson | explode | reduce .[] as $code (0; (. * 31 + $code) % 1000003)
