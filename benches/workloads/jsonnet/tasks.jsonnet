// Generates deployment files, as Jsonnet is used to, and prints a checksum of them.
local pick(items, seed) = items[(seed * 7919 + 13) % std.length(items)];

local Service = {
  local service = self,
  name: error 'a service needs a name',
  replicas: 1,
  labels: { app: service.name, tier: if service.replicas > 2 then 'front' else 'back' },
  ports: [{ name: 'p%d' % n, port: 8000 + n } for n in std.range(1, service.replicas)],
  url:: 'https://%(name)s.example:%(port)d/' % { name: service.name, port: service.ports[0].port },
};
local Monitored = { labels+: { monitored: 'yes' }, probe: super.url + 'health' };
local Scaled(factor) = { replicas: super.replicas * factor, limits: { memory: '%dMi' % (factor * 256) } };

local services(words, count) = [
  Service { name: '%s-%03d' % [pick(words, n), n], replicas: 1 + n % 3 }
  + (if n % 2 == 0 then Monitored else {})
  + (if n % 5 == 0 then Scaled(2) else {})
  for n in std.range(1, count)
];
local index(all) = std.foldl(function(sum, it) sum + { [it.labels.tier]+: [it.name] }, all, {});
local words(all) = std.set(std.flattenArrays([std.split(it.name, '-') for it in all]));
local primes(limit) = [n for n in std.range(2, limit) if std.length([d for d in std.range(2, std.floor(std.sqrt(n))) if n % d == 0]) == 0];

function(work, size) std.md5(std.toString(
  if work == 'train' then
    local all = services(['web', 'queue', 'cache', 'search'], size);
    [all, index(all), words(all), std.manifestYamlDoc(all[:size / 10])]
  else if work == 'eval' then
    local all = services(['billing', 'mail', 'gateway', 'ledger', 'reports'], size * 3 / 4);
    [all, std.sort([it.url for it in all]), index(all), std.manifestJsonEx(all[:size / 4], '  ')]
  else
    [primes(size * 12), std.base64(std.repeat('unlike', size * 2)), std.parseJson(std.toString(std.range(1, size * 20)))]
))
