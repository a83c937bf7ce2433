package json

import "github.com/blinklist/blinklist/internal/column"

// copy passes a value and adds it to text, without white space. NaN and its like become null, so
// that the JSON functions can read the rest.
func (d *decoder) copy(n *node) {
	switch first, start := d.peek(), d.at; first {
	case '"':
		d.quoted()
		d.text = append(d.text, d.data[start:d.at]...)
	case '{':
		d.copyObject(n, nil)
	case '[':
		d.text = append(d.text, '[')
		for more := d.enter(']'); more; more = d.next(']') {
			d.separate()
			d.copy(n)
		}
		d.text = append(d.text, ']')
	default:
		kind, text := d.token()
		if kind == notFinite {
			d.report(n, column.NotFinite(text))
			text = []byte("null")
		}
		d.text = append(d.text, text...)
	}
}

func (d *decoder) copyObject(n *node, without map[string]bool) {
	d.text = append(d.text, '{')
	for more := d.enter('}'); more; more = d.next('}') {
		key, escaped := d.key()
		if without[string(d.unescaped(key, escaped))] {
			d.skip()
			continue
		}
		d.separate()
		d.text = append(append(append(d.text, '"'), key...), '"', ':')
		d.copy(n)
	}
	d.text = append(d.text, '}')
}

func (d *decoder) separate() {
	if last := d.text[len(d.text)-1]; last != '{' && last != '[' {
		d.text = append(d.text, ',')
	}
}

// row appends an object's row. Each column that takes more than one key goes through it once more.
func (d *decoder) row(into []*column.Vector) {
	row, start := length(into), d.at
	d.object(&d.root, into)
	for _, i := range d.parts {
		if d.err != nil {
			return
		}
		n, without := &d.root.children[i], d.declaredKeys
		if n.declared.Part == column.WholeObject {
			without = nil
		}
		d.at, d.text = start, d.text[:0]
		d.copyObject(n, without)
		into[i].Truncate(row)
		d.scalar(n, into[i], d.text)
	}
}
