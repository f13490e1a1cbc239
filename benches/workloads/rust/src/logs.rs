//! Makes up log lines, a few of them cut short.

pub struct Logs {
    state: u64,
    requests_in_ten: u32,
}

impl Logs {
    pub fn new(training: bool) -> Self {
        Self { state: 1 + u64::from(training), requests_in_ten: if training { 5 } else { 7 } }
    }

    pub fn line(&mut self, id: u32) -> String {
        let level = self.pick(&["info", "debug", "warning", "error"]);
        let message =
            if self.below(10) < self.requests_in_ten { self.request() } else { self.note() };
        let load = f64::from(self.skewed(800)) / 100.0;
        let (host, tag) = (self.word(30), self.word(200));
        let mut line = format!(
            r#"{{"id": {id}, "level": "{level}", "message": "{message}", "host": {{"name": "{host}", "load": {load}, "up": true}}, "tags": ["{tag}", null]}}"#
        );
        if self.below(100) == 0 {
            line.truncate(line.floor_char_boundary(line.len() / 2));
        }
        line
    }

    fn request(&mut self) -> String {
        let method = self.pick(&["GET", "POST", "PUT", "DELETE"]);
        let status = self.pick(&["200", "201", "304", "404", "403", "503"]);
        let (version, route, item) = (1 + self.skewed(3), self.word(40), self.skewed(5000));
        let time = self.skewed(2000);
        format!("{method} /v{version}/{route}/{item} status={status} took {time}ms")
    }

    fn note(&mut self) -> String {
        let words: Vec<String> = (0..3 + self.below(12)).map(|_| self.word(5000)).collect();
        let outcome = self.pick(&["done", r#"said \"café\"\n"#, "Timed out", "access DENIED"]);
        format!("{}@{}.example {}: {outcome}", self.word(900), self.word(9), words.join(" "))
    }

    fn word(&mut self, vocabulary: u32) -> String {
        let mut number = self.skewed(vocabulary) as usize + 70;
        let mut word = String::new();
        while number > 0 {
            word.extend(
                [b"tnsrhldcmfpgwbvk"[number % 16], b"eaoi"[number / 16 % 4]].map(char::from),
            );
            number /= 61;
        }
        word
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.skewed(choices.len() as u32) as usize]
    }

    /// Small numbers are commoner.
    fn skewed(&mut self, limit: u32) -> u32 {
        let bound = self.below(limit) + 1;
        self.below(bound)
    }

    fn below(&mut self, limit: u32) -> u32 {
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (((self.state >> 32) * u64::from(limit)) >> 32) as u32
    }
}
