//! Headless Chromium, driven with real keys and clicks through its DevTools protocol. The protocol
//! runs over a pair of pipes, and the browser can resolve no host.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::{Cmd, Scratch};

/// Only a browser that hangs takes this long.
const PATIENCE: Duration = Duration::from_secs(300);

/// Chromium reads commands from descriptor 3 and answers on 4.
const START: &str = "exec chromium --headless --no-sandbox --disable-gpu --no-first-run \
    --disable-background-networking --disable-component-update \
    --host-resolver-rules='MAP * ~NOTFOUND' --remote-debugging-pipe --user-data-dir=\"$PWD\" \
    3<&0 4>&1 </dev/null >/dev/null 2>&1";

/// One tab of 1280 by 720 pixels. Any exception that its page does not catch is a panic here.
pub struct Browser {
    process: Child,
    commands: ChildStdin,
    messages: Receiver<Value>,
    last_id: u64,
    tab: Option<String>,
    _profile: Scratch,
}

impl Browser {
    pub fn start() -> Self {
        Cmd::new("chromium").arg("--version").run();
        let profile = Scratch::new();
        let shell = profile.sh(START);
        let mut process =
            shell.start(shell.to_command().stdin(Stdio::piped()).stdout(Stdio::piped()));
        let commands = process.stdin.take().expect("it is a pipe");
        let answers = BufReader::new(process.stdout.take().expect("it is a pipe"));
        let (sender, messages) = mpsc::channel();
        thread::spawn(move || {
            let parsed = |text: Vec<u8>| serde_json::from_slice(&text).expect("it speaks JSON");
            answers.split(0).map_while(Result::ok).try_for_each(|text| sender.send(parsed(text)))
        });
        let mut browser =
            Self { process, commands, messages, last_id: 0, tab: None, _profile: profile };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": target["targetId"], "flatten": true});
        let attached = browser.call("Target.attachToTarget", attach);
        browser.tab = attached["sessionId"].as_str().map(str::to_owned);
        browser.call("Runtime.enable", json!({}));
        browser.resize(1280, 720);
        browser
    }

    #[track_caller]
    fn call(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut command = json!({"id": self.last_id, "method": method, "params": params});
        if let Some(tab) = &self.tab {
            command["sessionId"] = json!(tab);
        }
        self.commands.write_all(format!("{command}\0").as_bytes()).expect("the browser listens");
        loop {
            let mut message = self.messages.recv_timeout(PATIENCE).expect("the browser answers");
            assert!(message["method"] != "Runtime.exceptionThrown", "the page failed: {message}");
            if message["id"] == self.last_id {
                assert!(message["error"].is_null(), "{command} failed: {message}");
                return message["result"].take();
            }
        }
    }

    /// Loads a page afresh, and waits until it is drawn. `fragment` is empty or starts with `#`.
    pub fn open(&mut self, page: &Path, fragment: &str) {
        self.call("Page.navigate", json!({"url": "about:blank"}));
        self.call("Page.navigate", json!({"url": format!("file://{}{fragment}", page.display())}));
        self.wait_until("location.protocol === 'file:' && document.readyState === 'complete'");
        self.settle();
    }

    /// The value of a JavaScript expression, once any promise of it is kept.
    #[track_caller]
    pub fn eval(&mut self, script: &str) -> Value {
        let asked = json!({"expression": script, "returnByValue": true, "awaitPromise": true});
        let mut answer = self.call("Runtime.evaluate", asked);
        assert!(answer["exceptionDetails"].is_null(), "`{script}` failed: {answer}");
        answer["result"]["value"].take()
    }

    #[track_caller]
    pub fn wait_until(&mut self, condition: &str) {
        let start = Instant::now();
        while self.eval(condition) != true {
            assert!(start.elapsed() < PATIENCE, "`{condition}` never held");
            thread::sleep(Duration::from_millis(10));
        }
    }

    /// Waits until a whole frame has been drawn.
    pub fn settle(&mut self) {
        self.eval("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))");
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", size);
        self.settle();
    }

    /// Scrolls to the element that an expression gives, and clicks near its left end.
    #[track_caller]
    pub fn click(&mut self, element: &str) {
        let point = self.eval(&format!(
            "((element) => {{
                element.scrollIntoView({{ block: 'center', inline: 'start' }});
                const box = element.getBoundingClientRect();
                return [box.left + Math.min(box.width / 2, 20), box.top + box.height / 2];
            }})({element})"
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({"type": kind, "x": point[0], "y": point[1], "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    /// Presses a key that has a name, such as `Tab` or `ArrowDown`.
    pub fn press(&mut self, key: &str) {
        for kind in ["keyDown", "keyUp"] {
            // Only a key that types something activates a button.
            let text = if (kind, key) == ("keyDown", "Enter") { "\r" } else { "" };
            self.call(
                "Input.dispatchKeyEvent",
                json!({"type": kind, "key": key, "code": key, "text": text}),
            );
        }
    }

    pub fn type_text(&mut self, text: &str) {
        self.call("Input.insertText", json!({"text": text}));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Asked to close, it ends its other processes too, which would else write to the profile.
        _ = self.commands.write_all(b"{\"id\":0,\"method\":\"Browser.close\"}\0");
        while self.messages.recv_timeout(Duration::from_secs(10)).is_ok() {}
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
