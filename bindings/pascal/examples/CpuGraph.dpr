{ Graphs a process in the console until it exits, or for COUNT lines: CpuGraph PID [COUNT] }
program CpuGraph;

{$IFDEF FPC}
  {$MODE DELPHI}
{$ENDIF}
{$IFDEF MSWINDOWS}
  {$APPTYPE CONSOLE}
{$ENDIF}

uses
  SysUtils, Math, uCpuUsage;

const
  Width = 50;

function Bar(Percent: Single): string;
var
  Filled: Integer;
begin
  Filled := Min(Round(Percent * Width / 100), Width);
  Result := '|' + StringOfChar('#', Filled) + StringOfChar(' ', Width - Filled);
  if Round(Percent) > 100 then
    Result := Result + '>'
  else
    Result := Result + '|';
end;

var
  Counter: PCPUUsageData;
  Line: Integer;
  Percent: Single;
begin
  if StrToIntDef(ParamStr(1), -1) < 0 then
  begin
    WriteLn('usage: CpuGraph PID [COUNT]');
    Halt(2);
  end;
  Counter := wsCreateUsageCounter(StrToInt(ParamStr(1)));
  if Counter <> nil then
    for Line := 1 to StrToIntDef(ParamStr(2), MaxInt) do
    begin
      Sleep(500);
      Percent := wsGetCpuUsage(Counter);
      if wsLastError <> cueNone then
        Break;
      WriteLn(Percent:6:1, '% ', Bar(Percent));
    end;
  wsDestroyUsageCounter(Counter);

  if wsLastError <> cueNone then
    WriteLn(wsLastErrorMessage);
  if (Counter = nil) or not (wsLastError in [cueNone, cueExited]) then
    Halt(1);
end.
