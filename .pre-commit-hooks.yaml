- id: skillmem-scan
  name: scan agent instructions and memories
  description: Fails on a poisoned instruction, rule, skill or memory file
  entry: skillmem scan
  language: python
  require_serial: true
  files: |
    (?xi)
      (^|/)(CLAUDE|CLAUDE\.local|AGENTS|AGENTS\.override|GEMINI|SKILL|MEMORY|copilot-instructions)\.md$
    | (^|/)\.(cursor|windsurf|cline)rules$
    | \.(mdc|af|(instructions|prompt|agent|chatmode)\.md)$
    | (^|/)\.(agents|claude|clinerules|codex|cursor|gemini|opencode|skillmem|windsurf)/.*\.md$
    | (^|/)memory\.jsonl?$
