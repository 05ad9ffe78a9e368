package console_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	cdp "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/trawl/trawl/internal/testutil/testenv"
)

const stepTimeout = time.Minute

// page is the console in a headless browser.
type page struct {
	t   *testing.T
	ctx context.Context
}

// browser is the one Chromium that all tests open their tabs in.
var browser struct {
	once sync.Once
	ctx  context.Context
	stop func()
	err  error
}

func TestMain(m *testing.M) {
	m.Run()
	if browser.stop != nil {
		browser.stop()
	}
}

func sharedBrowser(t *testing.T) context.Context {
	t.Helper()
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun,
		chromedp.WindowSize(1440, 1000), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.WSURLReadTimeout(stepTimeout),
	}
	for _, flag := range []string{"quic", "background-networking", "component-update", "sync", "dev-shm-usage"} {
		options = append(options, chromedp.Flag("disable-"+flag, true))
	}
	browser.once.Do(func() {
		allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
		ctx, stop := chromedp.NewContext(allocator)
		browser.ctx, browser.err = ctx, chromedp.Do(ctx)
		browser.stop = func() {
			stop()
			stopAllocator()
		}
	})
	if browser.err != nil {
		t.Fatal(browser.err)
	}
	return browser.ctx
}

// open loads an address in a new tab. An exception or a breach of the page's policy fails the test.
func open(t *testing.T, url string) *page {
	t.Helper()
	tab, closeTab := chromedp.NewContext(sharedBrowser(t))
	p := &page{t, tab}
	if err := chromedp.Do(tab); err != nil {
		t.Fatal(err)
	}
	var watching sync.WaitGroup
	messages := chromedp.Console(tab)
	watching.Go(func() {
		for message, err := range messages {
			if err == nil && !strings.Contains(message.Text, "Failed to load resource") {
				t.Errorf("the browser says: %s", message.Text)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		watching.Wait()
	})
	p.do(chromedp.Navigate(url))
	return p
}

func (p *page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, stepTimeout)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		p.t.Fatal(err)
	}
}

// click waits for the page to draw what came before, as the click goes to a point and not to the element.
func (p *page) click(selector string) {
	p.t.Helper()
	const drawn = `new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => done())))`
	p.do(chromedp.Evaluate[chromedp.Void](drawn, chromedp.EvalAwaitPromise), chromedp.Click(chromedp.CSS(selector)))
}

func (p *page) press(keys string, modifiers ...chromedp.Modifier) {
	p.t.Helper()
	p.do(chromedp.KeyEvent(keys, chromedp.KeyModifiers(modifiers...)))
}

// fill replaces the text of a field or of the editor, as a paste does.
func (p *page) fill(selector, text string) {
	p.t.Helper()
	p.click(selector)
	p.press("a", chromedp.ModifierCtrl)
	if _, err := chromedp.Call(p.ctx, input.InsertText, input.InsertTextParams{Text: text}); err != nil {
		p.t.Fatal(err)
	}
}

// download clicks a button, and returns the JSON file that the browser then saves.
func (p *page) download(selector string) string {
	p.t.Helper()
	dir := p.t.TempDir()
	allow := cdp.SetDownloadBehaviorParams{Behavior: cdp.SetDownloadBehaviorBehaviorAllow, DownloadPath: dir}
	if _, err := chromedp.Call(p.ctx, cdp.SetDownloadBehavior, allow); err != nil {
		p.t.Fatal(err)
	}
	p.click(selector)
	for deadline := time.Now().Add(stepTimeout); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if paths, _ := filepath.Glob(filepath.Join(dir, "*.json")); paths != nil {
			if saved, _ := os.ReadFile(paths[0]); len(saved) > 0 {
				return string(saved)
			}
		}
	}
	p.t.Fatal("nothing was saved")
	return ""
}

// await polls until a JavaScript expression, as text, holds what is wanted.
func (p *page) await(expression, want string) {
	p.t.Helper()
	for deadline := time.Now().Add(stepTimeout); ; time.Sleep(20 * time.Millisecond) {
		got, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+expression+")"))
		if strings.Contains(got, want) {
			return
		}
		if err != nil || time.Now().After(deadline) {
			p.t.Fatalf("%s is %q (%v), want %q in it", expression, got, err, want)
		}
	}
}

// shows waits for a text among those of the elements that match, which are joined by "|".
func (p *page) shows(selector, want string) {
	p.t.Helper()
	p.await(fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.textContent).join("|")`, selector), want)
}

func (p *page) has(selector string, n int) {
	p.t.Helper()
	p.await(fmt.Sprintf(`"<" + document.querySelectorAll(%q).length + ">"`, selector), fmt.Sprintf("<%d>", n))
}

// holds waits until a field has exactly this text.
func (p *page) holds(selector, want string) {
	p.t.Helper()
	p.await(fmt.Sprintf(`"<" + document.querySelector(%q)?.value + ">"`, selector), "<"+want+">")
}

// eval runs a script for its effect.
func (p *page) eval(script string) {
	p.t.Helper()
	p.do(chromedp.Evaluate[chromedp.Void](script))
}

func (p *page) resize(width, height int64) {
	p.t.Helper()
	p.do(chromedp.EmulateViewport(width, height))
}

// follow loads the address of this tab in a new one, as whoever is sent the link does.
func (p *page) follow() *page {
	p.t.Helper()
	address, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("location.href"))
	if err != nil {
		p.t.Fatal(err)
	}
	return open(p.t, address)
}

func (p *page) giveToken(token string) {
	p.t.Helper()
	p.fill("dialog input", token)
	p.press(kb.Enter)
}

func (p *page) focusIsOn(node string) {
	p.t.Helper()
	p.await(`"<" + document.activeElement.dataset.node + ">"`, "<"+node+">")
}

func (p *page) editorMarks(class, want string) {
	p.t.Helper()
	p.await(fmt.Sprintf(`[...document.getElementById("editor").shadowRoot.querySelectorAll(%q)].map(e => e.textContent).join("")`, class), want)
}
