//! Splits PTX into words, strings and single marks.

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub line: u32,
}

pub fn tokens(text: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut rest, mut line) = (Vec::new(), text, 1);
    while let Some(first) = rest.chars().next() {
        let (length, is_token) = match first {
            _ if first.is_whitespace() => (first.len_utf8(), false),
            '/' if rest.starts_with("//") => (rest.find('\n').unwrap_or(rest.len()), false),
            '/' if rest.starts_with("/*") => {
                (rest.find("*/").map_or(rest.len(), |at| at + 2), false)
            }
            '"' => (rest[1..].find('"').map_or(rest.len(), |at| at + 2), true),
            _ => (word_length(rest.as_bytes()).max(first.len_utf8()), true),
        };
        let (text, after) = rest.split_at(length);
        if is_token {
            tokens.push(Token { text, line });
        } else {
            line += text.bytes().filter(|&it| it == b'\n').count() as u32;
        }
        rest = after;
    }
    tokens
}

/// An opcode keeps its dots, but a directive ends at the next, since `.reg.b32` is two words.
fn word_length(text: &[u8]) -> usize {
    let mut length = 0;
    loop {
        match text[length..] {
            [b':', b':', ..] => length += 2,
            [b'.', ..] if length == 0 || text[0] != b'.' => length += 1,
            // Inline assembly often leaves out the space before its first operand.
            [b'%', ..] if length == 0 => length += 1,
            [byte, ..] if byte.is_ascii_alphanumeric() || b"_$".contains(&byte) => length += 1,
            _ => return length,
        }
    }
}
